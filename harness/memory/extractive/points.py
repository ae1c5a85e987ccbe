"""The few sentences of a turn that are worth keeping as notes."""

import re
from dataclasses import dataclass
from typing import Literal

from .decisions import hinted, is_decision
from .length import shorten
from .rules import rule_in
from .sentences import is_question, own_words, prose, split, trim, unquoted
from .topics import terms

Kind = Literal["decision", "rule", "preference", "fact", "task"]
MOST = 6
LONG = 2500  # characters; the middle of a longer message may well be pasted, so it gives only decisions

# From the assistant, these mark a proposal, or a draft in someone else's voice.
UNCOMMITTED = r"(?i)\b(?:let's|I(?! went| opted)|y?our|following)\b|\[|:$|^(?!decision|settled|agreed)[\w ]+:"
KIN = "wife|husband|partner|son|daughter|mother|mom|father|dad|sister|brother|boss|manager|dog|cat"
STATEMENTS: dict[Kind, str] = {
    "task": (
        r"(?i)^(?:remind me to|(?:remember|don't forget) to (?!.*\byour?\b)|to-?do:)|^(?:提醒我|别忘了|待办)"
    ),
    "preference": (
        r"(?i)^i(?: really| much| strongly| generally| usually| always|'d)? "
        r"(?:prefer|hate|dislike|can't stand) (?!it\b|that\b|this\b|to say)"
        r"|^i (?:really )?(?:don't )?(?:like|love|enjoy) "
        r"(?!(?:it|that|this|these|those|the|your?|how|what|all|them|to hear|hearing|seeing|both)\b)"
        r"|^my favou?rite [\w ]{2,25} (?:is|are)\b|^call me (?-i:[A-Z])"
        r"|^我(?:个人|平时|一直)?(?:比较|更|最|很|特别|不太?)?(?:喜欢|偏好|讨厌|习惯用)(?![这那你])"
    ),
    "fact": (
        r"(?i)^(?:my name is|i (?:currently |now )?(?:live in|work (?:at|for|as))|i was born"
        r"|i(?:'ve| have)? (?:just )?moved to"
        r"|i(?:'m| am) (?:allergic|vegan|vegetarian|diabetic|married|based in|from (?-i:[A-Z])"
        r"|\d\d(?: years old|[,.])"
        r"|an? (?!(?:bit|little|lot|big|huge|fan)\b)(?:[\w-]+ ){0,3}(?:\w+(?:er|ist|or|ian)|student|nurse)\b)"
        rf"|i have (?:an?|two|three|\d) (?:{KIN}|kid|children)s?\b"
        rf"|my (?:{KIN})(?:'s name is| is (?:called|named)| works| lives)"
        r"|(?:my|our) (?:[\w']+ )?(?:birthday|address|e-?mail|phone number|time ?zone|deadline"
        r"|budget|stack) is)"
        r"|^我(?:叫(?![了你他她])|今年\d+岁|(?:现在|目前)?住在|是一[名位]|来自|对.{1,8}过敏"
        r"|(?:现在|目前)?在[^，]{2,12}(?:工作|上班)[，。])"
        r"|^我[^，。]{0,6}(?:名字|生日|电话|手机号|邮箱|地址|职业|老家|家乡)(?:号码)?[是在叫]"
    ),
}


@dataclass(frozen=True)
class Point:
    kind: Kind
    text: str
    by_user: bool


def key_points(user: str, assistant: str) -> list[Point]:
    """The decisions of either side, and the user's rules, preferences, lasting facts and reminders."""
    said = own_words(user[:100_000])
    sentences = split(said)
    points = list(map(_point, sentences[:80] if len(said) <= LONG else sentences[:6] + sentences[-4:]))
    points += [point for point in map(_point, hinted(said)) if point and point.kind == "decision"]
    replied = re.sub(r"(?m)^ *>.*", "", prose(assistant))
    for sentence in map(trim, hinted(replied)):
        if is_decision(sentence, by_user=False) and not re.search(UNCOMMITTED, sentence):
            points.append(Point("decision", shorten(sentence, 60), by_user=False))
    found = dict.fromkeys(point for point in points if point and terms(point.text))
    return sorted(found, key=lambda point: point.kind != "rule")[:MOST]


def _point(sentence: str) -> Point | None:
    sentence = trim(re.split(r", (?:so |and |but )?(?:can|could|do) you ", sentence)[0])
    if rule := rule_in(sentence):
        return Point("rule", shorten(rule, 60), by_user=True)
    if is_question(sentence):
        return None
    bare = unquoted(sentence)
    stated = (kind for kind, pattern in STATEMENTS.items() if re.search(pattern, bare))
    kind = "decision" if is_decision(sentence) else next(stated, None)
    return Point(kind, shorten(sentence, 60), by_user=True) if kind else None
