"""What a statement claims, as subject, relation and object. When in doubt, nothing, or nothing `sole`."""

import re
from dataclasses import dataclass
from functools import cache

from harness.memory.extractive import wordings as w
from harness.memory.extractive.length import HAN
from harness.memory.extractive.sentences import is_question, trim, unquoted
from harness.memory.extractive.topics import STOP

USER = "user"

UNREAL = (
    r"(?i)\b(?:if|unless|whether|suppose|assum\w+|imagine|pretend|say|says|said|wish|maybe|perhaps|might"
    r"|probably|example|kidding)\b|如果|假[如设]|要是|是否|是不是"
    r"|可能|也许|[比例]如|[他她听据]说|什么|哪|多少|谁"
)
JOINT = r"([,;] (?!\d{4})(?:and |but |so )?| (?:and|but) |[，；](?:而且?|但是?)?)"
OPENING = (
    r"(?i)^(?:(?:remember(?: that| this)?|important|decision|update|fyi|from now on|now|currently|these days"
    r"|(?:we|i)(?:'ve| have)? (?:decided|agreed) that|last (?:week|month)|yesterday)\b[:,]? "
    r"|(?:请你?)?(?:记住|重要|以后都?|现在|目前|上个?[周月]|(?:我们|咱们)?决定(?!了))[：:]? ?)*"
)
AFTER_OBJECT = (
    r" (?:as|since|because|when|which|where|who|so|with|from|now|any ?more|too|again|instead|last|this|these"
    r"|recently|yesterday|today|a lot|very much|going forward|(?:about )?(?:a few|\w+) \w+ ago)\b.*"
)
NO_OBJECT = (
    r"(?i)(?:it|that|th[eo]se|this|your?|how|what|all|them|to|both|him|her|me|my|our)\b|[这那你他她它的]"
)
NOBODY = r"(?i)(?:\w+ing|(?:every|some|any|no) ?(?:one|body)|people|life|kids|nature|everything)$"
LONG_AGO = (
    r"(?i)\b(?:years ago|in (?:19|20)\d\d|when I|as a (?:kid|child)|temporarily|weekends|part-time)\b|暂时"
)

KEY = r"(?:(?P<owner>the|our|my|an?) )?(?P<key>[\w'-]+(?: [\w'#-]+){0,4}?)"
KEY_ZH = (
    rf"(?:(?P<owner>我们|咱们|我)的?)?(?P<key>(?:最喜欢的)?{w.NOUN_ZH}{{2,16}}?(?:的{w.NOUN_ZH}{{2,8}}?)?)"
)
WE = r"(?:let's|(?:we|i)(?:'ve|'ll|'re| have| will| just| decided to| agreed to)*)"
SET = r"(?:changed?|set|moved?|switch(?:ed)?|updated?|bumped|raised|lowered|increased|reduced|extended)"
# The ways to give an attribute its value, and whether they say outright that it is set or changed.
SETTINGS = (
    (rf"{WE} {SET} {KEY}(?: from \S+)? to (?P<value>.+)", True),
    (
        rf"(?:{WE} )?(?:use|go with|went with|settled? on|chose) (?P<value>\S+(?: \S+)?) (?:as|for) {KEY}",
        True,
    ),
    (rf"{KEY} (?:is now|(?:is |was |has |has been )?{SET}(?: from \S+)? to) (?P<value>.+)", True),
    (rf"{KEY} (?:is|will be) (?:still |currently |on |called )?(?P<value>.+)", False),
    (rf"{WE} (?:agreed (?:on|to)|settled on|get|got) {KEY} of (?P<value>.+)", False),
)
SETTINGS_ZH = (
    (
        rf"(?:我们|咱们)?把?{KEY_ZH}(?:已经|现在|就)?(?:从.{{1,20}})?(?:[定改换设][为成到用]"
        rf"|就[定用])了?(?P<value>.+)",
        True,
    ),
    (rf"(?:我们|咱们)?就?使?用(?P<value>.+?)[作做]为?{KEY_ZH}", True),
    (rf"{KEY_ZH}(?:现在|还)?[是为](?P<value>.+)", False),
    (rf"(?:同意|已经?|给[我你您])*{KEY_ZH}(?P<value>\d[\d.]* ?[元块]钱?)", False),
)
# A value shows that it is one, and no remark such as "wrong", by a digit, a capital or a sign.
LITERAL = rf"{w.NAME}|\S*[\d/@_]\S*(?: \S+){{0,2}}|[a-z]+\.[a-z.]+|main|master|debug|info|true|false"


@dataclass(frozen=True)
class Claim:
    subject: str  # as written, without articles or possessives; USER for "I"
    relation: str  # lower-case English, the same for all tenses, synonyms and both languages
    object: str
    sole: bool  # there is one such value at a time, so a newer claim replaces an older
    denied: bool = False  # it ends the claim with the same subject, relation and object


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
    clause = re.sub(OPENING, "", trim(clause) if clause.startswith(("please", "Please")) else clause)
    clause = clause.rstrip(".!。！了吧啦呢哦 ")
    chinese = not clause.isascii() and bool(re.search(f"[{HAN}]", clause))
    return _relation(clause, speaker, chinese) or _setting(clause, speaker, chinese)


@cache
def _statement(chinese: bool) -> re.Pattern[str]:
    """A subject and any of the verbs. The group that matches last is named for the verb's row."""
    if chinese:
        who = rf"(?:我的?(?P<kin>{w.KIN}))?(?P<who>我们?|{w.NOUN_ZH}{{0,12}}?) ?(?P<how>{w.AUXILIARY_ZH})"
        phrase, name = "(.{1,20}?)", r" ?([A-Za-z][A-Za-z\d .+#-]*)"
    else:
        who = rf"(?:my (?P<kin>{w.KIN}) ?)?(?P<who>i|we|{w.NAME}|(?:the|our) \w+(?: \w+)??|)"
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
    if not subject or not thing or re.match(NO_OBJECT, said) or thing.count(" ") > 4:
        return None
    if relation == "likes" and (said.startswith("the ") or "的" in said):  # praise for what was just said
        return None
    negated, sole = bool(re.search(w.DENIAL, found["how"])), force == w.SOLE
    if negated and force == w.ENDS:
        return None
    if relation in ("works at", "lives in"):
        name = re.match(rf"({w.NAME})(?:$| (?:in|on) )", thing)
        if re.search(w.ELSEWHERE, thing) or not (name or chinese or re.match("an? |the ", said)):
            return None
        thing, sole = name[1] if name else thing, sole and bool(name or chinese or "now" in clause)
    denied = negated or force == w.ENDS
    one_of_many = found["kin"] and not found["who"] and not re.fullmatch(w.ONLY_KIN, found["kin"])
    return Claim(
        subject, relation, thing, sole and not (denied or one_of_many or re.search(LONG_AGO, clause)), denied
    )


def _subject(who: str, kin: str | None, relation: str, speaker: str) -> str:
    """Who a relation is about, or nothing if they cannot be told or cannot have that relation."""
    if who in ("I", "i", "我") or (who.lower() in ("we", "我们") and relation == "uses"):
        return speaker
    if kin and not who:
        return kin if speaker == USER else f"{speaker}'s {kin}"
    if relation in ("runs on", "hosted on", "depends on", "uses") or re.fullmatch(
        f"{w.NAME}|{w.PERSON_ZH}", who
    ):
        name = _bare(who)
        is_word = name.lower().split(" ")[0] in STOP or re.match(NOBODY, name) or who.startswith("我")
        return "" if is_word or (len(name) < 2 and not name.isupper()) else name
    return ""


def _setting(clause: str, speaker: str, chinese: bool) -> Claim | None:
    for form, outright in SETTINGS_ZH if chinese else SETTINGS:
        if not (found := re.fullmatch(form, clause, re.I)):
            continue
        key, value, owner = (
            found["key"].strip().removeprefix("new "),
            _bare(found["value"]),
            (found["owner"] or "").lower(),
        )
        head = re.split(" (?:for|of) ", key)[0]
        known = bool(re.search(w.ATTRIBUTE, head))
        if re.search(w.PASSING, key) or not STOP.isdisjoint(head.lower().split()) or not value:
            continue
        own = owner in ("my", "我")
        plain = known and own and (key.startswith("favo") or (chinese and "是" in clause)) and len(value) < 25
        if not (plain or re.fullmatch(LITERAL, value)) or re.match(NO_OBJECT, value):
            continue
        if not (known or re.search(w.AMOUNT, head) or (outright and (owner or chinese))):
            continue
        if own:
            same = (name for name, words in w.SAME_ATTRIBUTE.items() if re.fullmatch(words, key, re.I))
            return Claim(
                speaker, next(same, key.lower().replace("favourite", "favorite")), value, known or outright
            )
        return Claim(key, "is", value, known or outright)
    return None


def _bare(phrase: str) -> str:
    """A noun phrase without its article, its quotation marks and what follows it."""
    return re.sub(r"^(?:[Tt]he|[Oo]ur|an?) ", "", re.sub(AFTER_OBJECT, "", phrase)).strip(" `\"'“”")
