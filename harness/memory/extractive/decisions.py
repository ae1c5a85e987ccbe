"""Sentences that settle something."""

import re
from itertools import islice

from .sentences import BREAK, is_question, split, unquoted

# Each pattern opens with literal text, which lets `re` skip through a long message.
HINTS = (
    r" (?:decid|decision|settl|agreed|chose|opted|picked|go(?:ing)? with|went with|stick|switch|lock|final"
    r"|let's|we'll|we will|i'll use|we're|we are|it is[.!]|will (?:be|use))",
    r"决定|确定|敲定|商定|说定|定[为在了下]|就[定用选按这]|选[定了用]|采用|改[用为成]|统一用|最终|结论|[我咱]们用",
)
SETTLED = (
    r"(?i)(?:\b(?:we|i)(?:'ve| have| had)?(?: \w+ly| all| both| just| now)? |^|\bteam (?:has )?)"
    r"(?:decided|settled on|agreed (?:on|to|that|upon)|chosen?(?! a| the right)|opted|went with|locked in)\b"
    r"|\b(?:we|i)(?:'ll| will|'re| are|'m| am)(?: going to| just)? "
    r"(?:go(?:ing)? with|stick(?:ing)? (?:with|to)|switch(?:ing)? to|settl(?:e|ing) on)\b"
    r"|\b(?:we(?:'ll| will|'re going to| are going to) use|let's (?:use|go with|stick with|settle on|switch to))\b"
    r"|^(?:(?:the|our|my) )?(?:final )?(?:decision|agreed|settled)(?::|,| is\b)|\b(?:it's|it is|that's) (?:settled|decided)"
    r"|^going with\b|^[^,]{2,30}(?<! what)(?<! how) it is[.!]$"
    r"|(?:^|[，：]|我们?|咱们?|已经?|最[终后]|就)(?:决定|敲定|商定|说定)(?![了性着权因于]?[，。]|[性着权因于])"
    r"|(?:决定|确定|最终|统一)(?:使?用|采用|选)|(?<![设固稳规制锁绑预约指限定])定为|就定(?![期时])"
    r"|(?:^|[我咱]们?|[A-Za-z] ?|密钥)就[用选]|[我咱]们(?:采用|选用|改用|用)|^(?:结论|最终方案)[是：]"
)
UNSETTLED = (
    r"(?i)\b(?:if|whether|once|unless|maybe|perhaps|might|probably|suppose|assuming|example|yet|haven't|not sure"
    r"|recommend|suggest|could)\b|如果|假如|要是|是否|还没|尚未|没有?决定|可能|也许|建议|可以|比如|例如|还是.*[？?]|一旦"
)


def hinted(text: str) -> list[str]:
    """The sentences that may settle something, found without reading the rest of the text."""
    lowered = " " + text.replace("İ", "I").lower().replace("\n", " ")  # İ alone grows when lowered
    found: dict[str, None] = {}
    for hint in HINTS[:1] if text.isascii() else HINTS:
        hits = [hit.start() for hit in islice(re.finditer(hint, lowered), 5000)]
        for at in hits[:30] + hits[30:][-30:]:
            before, after = text[max(at - 400, 0) : at].rpartition("\n")[2], text[at : at + 400].partition("\n")[0]
            start = max((stop.end() for stop in re.finditer(BREAK, before + " ")), default=0)
            found |= dict.fromkeys(split(before[start:] + after)[:1])
    return list(found)


def is_decision(sentence: str) -> bool:
    """Whether a trimmed sentence states a choice as made, not as advice, an option or a question."""
    sentence = unquoted(sentence)
    cue = re.search(SETTLED, sentence)
    return bool(cue and not re.search(UNSETTLED, sentence[: cue.end() + 12]) and not is_question(sentence))
