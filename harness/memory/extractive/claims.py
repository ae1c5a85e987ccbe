"""What a statement claims, as subject, relation and object. When in doubt, nothing, or nothing `sole`."""

import re
from functools import cache

from harness.memory.extractive import wordings as w
from harness.memory.extractive.length import HAN
from harness.memory.extractive.sentences import is_question, unquoted
from harness.memory.extractive.topics import STOP
from harness.records import USER, Claim

# A sentence with one of these supposes, reports or asks.
UNREAL = (
    r"(?i)\b(?:if|unless|whether|suppose|assum\w+|imagine|pretend|say|says|said|wish|maybe|perhaps|might"
    r"|probably|for example|kidding)\b|如果|假[如设]|要是|是否|是不是"
    r"|可能|也许|[比例]如|[他她听据]说|什么|哪|多少|谁"
)
JOINT = r"([,;] (?!\d{4})(?:and |but |so )?| (?:and|but) |[，；](?:而且?|但是?)?)"
BEFORE_SUBJECT = (
    r"(?i)^(?:(?:please|remember(?: that| this)?|keep in mind(?: that)?|important|decision|update|fyi|now"
    r"|from now on|currently|(?:we|i)(?:'ve| have)? (?:decided|agreed)(?: that)?(?= the| our)"
    r"|last (?:week|month))[:,]? "
    r"|(?:请你?)?(?:记住|重要|以后都?|现在|目前|上个?[周月]|(?:我们|咱们)?决定)[：:]? ?)*+"
)
AFTER_OBJECT = (
    r" (?:as|since|because|when|which|where|who|so|for|from|now|any ?more|too|again|instead|last|this|these"
    r"|recently|yesterday|today|a lot|very much|going forward|(?:about )?(?:a few|\w+) \w+ ago)\b.*| [-–—] .*"
)
PRONOUN = (
    r"(?i)(?:it|that|th[eo]se|this|your?|how|what|all|them|to|not|both|him|her|me|my)\b|[这那你他她它的]"
)
NOBODY = r"(?i)(?:\w{4,}ing|(?:every|some|any|no) ?(?:one|body)|people|life|nature|大家|别人)$"
NO_VERB = r"(?:like|love|enjoy|from|an?) "  # straight after a name: "Looks like fun", "Write a poem"
# A job or home that may be past, a second one, or the same one in more detail.
NO_REPLACEMENT = (
    r"(?i)\b(?:years ago|in (?:19|20)\d\d|when I|as a (?:kid|child)|temporarily|weekends|part-time|also"
    r"|for (?:a|the) (?:week|month|summer))\b|暂时|也在|小区|公寓"
)
OUTING = r"joined .* (?:for|with|when) "  # "I joined Sarah for lunch"


def claims_in(sentence: str, speaker: str = USER) -> list[tuple[str, Claim]]:
    """Each claim of a trimmed sentence, with the words that make it. Together they are the whole sentence."""
    parts = re.split(JOINT, sentence, maxsplit=6)
    found: list[tuple[str, Claim]] = []
    for at in range(0, len(parts), 2):
        clause, joint = parts[at], parts[at - 1] if at else ""
        claim = _claim(clause, speaker)
        if found and not claim and (subject := re.match(rf"I |我|{w.NAME} ", found[-1][0])):
            claim = _claim(clause := subject[0] + clause, speaker)  # "Mia likes tea and lives in Oslo"
        if claim:
            found.append((clause if found else "".join(parts[: at + 1]), claim))
        elif found:
            found[-1] = (found[-1][0] + joint + parts[at], found[-1][1])
    return [] if not found or is_question(sentence) or re.search(UNREAL, unquoted(sentence)) else found


def _claim(clause: str, speaker: str) -> Claim | None:
    if len(clause) > 200:
        return None
    clause = re.sub(BEFORE_SUBJECT, "", clause, count=1).rstrip(".!。！了吧啦呢哦 ")
    chinese = not clause.isascii() and bool(re.search(f"[{HAN}]", clause))
    return _relation(clause, speaker, chinese) or _setting(clause, speaker, chinese)


@cache
def _statement(chinese: bool) -> re.Pattern[str]:
    """A subject and any of the verbs. The group that matches last is named for the verb's row."""
    if chinese:
        who = rf"(?:我的?(?P<kin>{w.KIN}))?(?P<who>我们?|{w.NOUN_ZH}{{0,12}}?) ?(?P<how>{w.AUXILIARY_ZH})"
        phrase, name = "(.{1,20}?)", r" ?([A-Za-z][A-Za-z\d .+#-]*)"
    else:
        who = rf"(?:my (?P<kin>{w.KIN}) ?)?(?P<who>i|we|{w.NAME}|(?:the|our|my) \w+(?: \w+)??|)"
        who += rf"(?P<how>{w.AUXILIARY}) "
        phrase, name = "(.+)", rf"((?:the )?{w.NAME}.*|the \w+ (?:team|project|service)|{w.TOOLS})"
    rows = (f"(?P<row{n}>{row[3 if chinese else 2] or '(?!)'})" for n, row in enumerate(w.VERBS))
    return re.compile(f"(?i){who}(?:{'|'.join(rows).replace('_', phrase).replace('@', name)})")


def _relation(clause: str, speaker: str, chinese: bool) -> Claim | None:
    found = _statement(chinese).fullmatch(clause)
    if not found or not found.lastgroup:
        return None
    relation, force, *_ = w.VERBS[int(found.lastgroup.removeprefix("row"))]
    said = next(group for group in found.groups()[found.lastindex :] if group)
    thing, subject = _bare(said), _subject(found["who"], found["kin"], relation, speaker)
    negated = bool(re.search(w.DENIAL, found["how"]))
    if not subject or not thing or re.match(PRONOUN, said) or (negated and force == w.ENDS):
        return None
    if subject != speaker and found["how"] in ("", "'s") and re.match(NO_VERB, found[found.lastgroup]):
        return None
    if relation == "likes" and re.search("^the [a-z]|的", said):  # praise for what was just said
        return None
    one_of_many = found["kin"] and not found["who"] and not re.fullmatch(w.ONLY_KIN, found["kin"])
    sole = force == w.SOLE and not (negated or one_of_many or re.search(NO_REPLACEMENT, clause))
    if relation in ("works at", "lives in"):  # "a hospital" may be the place that was named before
        name = re.match(rf"({w.NAME})(?:$| (?:in|on|with) )", thing)
        is_place = name or chinese or re.match("an? ", said) or (clause.islower() and " " not in said)
        if not is_place or re.search(w.ELSEWHERE, thing) or re.search(OUTING, clause):
            return None
        thing = name[1] if name else thing
        sole = sole and (not said.startswith(("a ", "an ")) or " now" in clause)
    return Claim(subject, relation, thing, sole, denied=negated or force == w.ENDS)


def _subject(who: str, kin: str | None, relation: str, speaker: str) -> str:
    """Who a relation is about, or nothing if they cannot be told or cannot have that relation."""
    if who in ("I", "i", "我") or (who.lower() in ("we", "我们") and relation == "uses"):
        return speaker
    if kin and not who:
        return kin if speaker == USER else f"{speaker}'s {kin}"
    name = _bare(who)
    fits = re.fullmatch(w.PERSON, who) or (relation in w.OF_THINGS and len(name) > 1)
    is_word = name.lower().split(" ")[0] in STOP or re.match(NOBODY, name) or who.startswith("我")
    return name if fits and not is_word else ""


def _setting(clause: str, speaker: str, chinese: bool) -> Claim | None:
    for form, outright in w.SETTINGS_ZH if chinese else w.SETTINGS:
        found = re.fullmatch(form, clause)
        if found and (claim := _attribute(found, outright, speaker)):
            return claim
    return None


def _attribute(found: re.Match[str], outright: bool, speaker: str) -> Claim | None:
    key, value = found["key"].strip().removeprefix("new "), _bare(found["value"])
    own = found["owner"] in ("my", "My", "我")
    head = re.split(" (?:for|of) ", key)[0]
    sole = bool(re.search(w.ATTRIBUTE, head)) or (outright and not re.search(w.NO_SETTING, found[0]))
    if not (sole or re.search(w.AMOUNT, head)) or re.search(w.PASSING, key):
        return None
    is_value = re.fullmatch(w.LITERAL, value) or (own and re.search(w.IN_WORDS, key) and 0 < len(value) < 25)
    if not is_value or re.match(PRONOUN, value) or not STOP.isdisjoint(head.lower().split()):
        return None
    holder, *held = re.split("'s |(?<!喜欢)的", key, maxsplit=1)
    if held and (own or re.fullmatch(w.PERSON, holder)):  # "Ana's birthday", "my colleague's birthday"
        sole = sole and (not own or bool(re.fullmatch(w.ONLY_KIN, holder)))
        return Claim(_subject("", holder, "", speaker) if own else holder, _canonical(held[0]), value, sole)
    if own:
        return Claim(speaker, _canonical(key), value, sole and not re.match(f"(?:{w.KIN})(?![a-z])", key))
    return Claim(key, "is", value, sole and not re.fullmatch(w.VAGUE, key))


def _canonical(attribute: str) -> str:
    attribute = (
        attribute.lower().replace("favour", "favor").replace("colour", "color").removeprefix("current ")
    )
    return next((name for name, same in w.SAME_ATTRIBUTE.items() if re.fullmatch(same, attribute)), attribute)


def _bare(phrase: str) -> str:
    """A noun phrase without its article, its quotation marks and what follows it."""
    return re.sub(r"^(?:[Tt]he|[Oo]ur|[Mm]y|an?) ", "", re.sub(AFTER_OBJECT, "", phrase)).strip(" `\"'“”")
