"""The few sentences of a turn that are worth keeping as notes."""

import re
from dataclasses import dataclass, replace

from harness.memory.extractive.claims import claims_in
from harness.memory.extractive.decisions import hinted, is_decision
from harness.memory.extractive.length import shorten
from harness.memory.extractive.rules import join_markers, rule_in
from harness.memory.extractive.sentences import is_question, own_words, prose, split, trim, unquoted
from harness.memory.extractive.topics import terms
from harness.memory.extractive.wordings import KIN, NOUN_ZH, TOOLS
from harness.records import USER, Claim, Kind

MOST = 6
LONG = 2500  # characters; the middle of a longer message may well be pasted, so it gives only decisions

# From the assistant, these mark a proposal, or a draft in someone else's voice.
UNCOMMITTED = r"(?i)\b(?:let's|I(?! went| opted)|y?our|following)\b|\[|:$|^(?!decision|settled|agreed)[\w ]+:"
# "Ana: " opens a line of a transcript, and "Note: " does not.
SPEAKER = (
    r"(?!(?:Important|Remember|Note|Rule|Decision|Decided|Agreed|Settled|Update|Todo|Reminder|Question|Answer"
    r"|Context|Background|Task|Error|Warning|Example|Prompt|Title|Subject|From|Correction|Edit|Also|Fact|User"
    r"|Lesson|Info|Problem|Goal|Again|Actually|Summari[sz]e|Translate|Rewrite|Proofread):)([A-Z][a-z]+): "
)
# In a message with one of these, "I" may be somebody else.
FICTION = (
    r"(?i)\b(?:pretend|imagine|suppose|role-?play|write a (?:story|poem|dialogue))\b"
    r"|假[装设]|扮演|写.{0,6}故事"
)
SYSTEM = (
    rf"(?:{TOOLS}|\b(?:staging|prod|production|database|server|cluster|repo|sandbox|proxy|tests|build)\b)"
)
SYSTEM_ZH = rf"(?:{TOOLS}|环境|数据库|[产试]库|服务器|集群|仓库|代理)"
STATEMENTS: dict[Kind, str] = {
    "task": (
        r"(?i)^(?:remind me to|(?:remember|don't forget) to (?!.*\byour?\b)|to-?do:)"
        r"|^remember (?:that|my) .*\bto(?:day|night)\b|^(?:提醒我|别忘了|待办)"
    ),
    "preference": (
        r"(?i)^i(?: really| much| strongly| generally| usually| always|'d)? "
        r"(?:prefer|hate|dislike|can't stand) (?!it\b|that\b|this\b|to say)"
        r"|^i (?:really )?(?:don't )?(?:like|love|enjoy) "
        r"(?!(?:it|that|this|these|those|the|your?|how|what|all|them|to hear|hearing|seeing|both)\b)"
        r"|^my favou?rite [\w ]{2,25} (?:is|are)\b|^call me (?-i:[A-Z])"
        r"|^我(?:个人|平时|一直)?(?:比较|更|最|很|特别|不太?)?(?:喜欢|偏好|讨厌|习惯用)(?![这那你])"
    ),
    "experience": (
        r"(?i)^(?:the )?last time\b.{0,120}\b(?:because|due to|failed|broke|crashed|fixed|the fix)\b"
        r"|^(?:lessons? learn(?:ed|t)|we learn(?:ed|t) that|the (?:root cause|fix) was)\b"
        r"|^\w+ learn\w+ the hard"
        r"|^(?:the|our) [\w -]{2,30} (?:failed|broke|crashed|timed out"
        r"|went down) (?:\w+ ){0,2}(?:because|due to) "
        r"|^上一?[次回].{0,30}(?:因为|由于|导致)|^(?:经验)?教训[是：]"
    ),
    "environment": (
        rf"(?i)^(?:the |our |my )?(?:(?!i |we |you )[\w-]+ )?{SYSTEM}(?: [\w.-]+)? "
        r"(?:(?:needs?|requires?) (?!to\b)|(?:only )?(?:runs?|works?|listens?) (?:only|on|with|in|as)\b"
        r"|must be run|(?:is|are)(?:n't| not| only)? (?:read-only|installed|available|behind|reachable|at ))"
        rf"|^{NOUN_ZH}{{0,8}}{SYSTEM_ZH} ?(?:命令|里|上|的\w{{2,6}}?)?(?:[需都]?要[用加先走]"
        rf"|必须|只能|不能|是?只读|没有?装|装在)"
    ),
    # The lasting facts that make no claim
    "fact": (
        r"(?i)^(?:i (?:currently |now )?(?:live in|work (?:at|for))|i was born"
        r"|i(?:'m| am) (?:allergic|vegan|vegetarian|diabetic|married|\d\d[,.])"
        rf"|i have (?:an?|two|three|\d) (?:{KIN}|kid|children)s?\b|my (?:{KIN}) (?:works|lives)"
        r"|(?:my|our) (?:[\w']+ )?(?:name|birthday|address|time ?zone|deadline|budget|stack) is)"
        r"|^我[^，。]{0,6}(?:名字|生日|电话|手机号|邮箱|地址|职业|老家|家乡)(?:号码)?[是在叫]"
    ),
}


@dataclass(frozen=True)
class Point:
    kind: Kind
    text: str
    by_user: bool
    claim: Claim | None = None


def key_points(user: str, assistant: str) -> list[Point]:
    """The decisions of either side, and the user's rules, preferences, facts, lessons and reminders."""
    speaker, said, sentences, read = _read(user)
    points = [point for sentence in read for point in _points(sentence, speaker)]
    unread = (sentence for sentence in hinted(said) if sentence not in read) if read != sentences else ()
    points += [p for sentence in unread for p in _points(sentence, speaker) if p.kind == "decision"]
    if any(point.claim for point in points) and re.search(FICTION, said):
        points = [replace(point, claim=None) for point in points if point.kind != "fact"]
    replied = re.sub(r"(?m)^ *>.*", "", prose(assistant))
    for sentence in map(trim, hinted(replied)):
        if is_decision(sentence, by_user=False) and not re.search(UNCOMMITTED, sentence):
            points.append(Point("decision", shorten(sentence, 60), by_user=False))
    found = dict.fromkeys(point for point in points if point.claim or terms(point.text))
    return sorted(found, key=lambda point: point.kind != "rule")[:MOST]


def rules_in(user: str) -> list[Point]:
    """The rules among `key_points`, found without the work of finding the rest."""
    speaker, _, _, read = _read(user)
    ruling = (sentence for sentence in read if rule_in(_statement(sentence)))
    points = (point for sentence in ruling for point in _points(sentence, speaker) if terms(point.text))
    return list(dict.fromkeys(points))[:MOST]


def claim_in(sentence: str) -> Claim | None:
    """The claim of one statement; the first, if it makes several."""
    speaker, said = _spoken(sentence[:1000])
    return next((point.claim for point in _points(prose(said), speaker)), None)


def kind_of(sentence: str) -> Kind:
    """The kind of one statement; "fact" if nothing else fits."""
    points = _points(prose(_spoken(sentence[:1000])[1]), USER)
    return points[0].kind if points else "fact"


def _read(user: str) -> tuple[str, str, list[str], list[str]]:
    """The speaker, their own words, the sentences of those, and the ones that are read closely."""
    speaker, said = _spoken(user[:100_000])
    said = own_words(join_markers(said))
    sentences = split(said)
    return speaker, said, sentences, sentences[:80] if len(said) <= LONG else sentences[:6] + sentences[-4:]


def _statement(sentence: str) -> str:
    """Without its filler, and a request that is tacked on."""
    return trim(re.split(r", (?:so |and |but )?(?:can|could|do) you ", sentence)[0])


def _spoken(message: str) -> tuple[str, str]:
    """Who "I" is, and what they say before anyone else speaks."""
    if label := re.match(SPEAKER, message):
        return label[1], re.split(rf"\n(?!{label[0]}){SPEAKER}", message[label.end() :], maxsplit=1)[0]
    return USER, message


def _points(sentence: str, speaker: str) -> list[Point]:
    sentence = _statement(sentence)
    rule = rule_in(sentence)
    if not rule and is_question(sentence):
        return []
    kind = "rule" if rule else _kind(sentence)
    label = "" if rule or speaker == USER else f"{speaker}: "
    points = []
    for text, claim in claims_in(rule or sentence, speaker):
        own_kind = kind if rule or text == sentence else _kind(text)
        points.append(Point(own_kind or "fact", label + shorten(text, 60), True, claim))
    return points or ([Point(kind, label + shorten(rule or sentence, 60), True)] if kind else [])


def _kind(sentence: str) -> Kind | None:
    bare = unquoted(sentence)
    stated = (kind for kind, pattern in STATEMENTS.items() if re.match(pattern, bare))
    return "decision" if is_decision(sentence) else next(stated, None)
