"""Sentences that settle something."""

import re
from itertools import islice

from harness.memory.extractive.sentences import BREAK, is_question, split, unquoted

# A loose first filter for each language. Opening with literal text lets `re` skip through a long message.
HINTS = (
    r" (?:decid|decision|settl|agreed|chose|opted|picked|go(?:ing)? with|went with|stick|switch|lock|final"
    r"|let's|we'll|we will|i'll use|we're|we are|it is[.!]|will (?:be|use))",
    r"决定|确定|敲定|商定|说定|定[为在了下]|就[定用选按这]|选[定了用]"
    r"|采用|改[用为成]|统一用|最终|结论|[我咱]们用",
)
SETTLED = (
    # "We have decided", "I'll go with", "Let's use", "Decision:", "Redis it is!"
    r"(?i)\b(?:(?:(?:we|i|team)(?:'ve| have| has| had)?(?: \w+ly| all| both| just| now)? |^)"
    r"(?:decided|settled on|agreed (?:on|to|that|upon)|chosen?(?! a| the right)|opted|went with|locked in)\b"
    r"|(?:we|i)(?:'ll| will|'re| are|'m| am)(?: going to| just)? "
    r"(?:go(?:ing)? with|stick(?:ing)? (?:with|to)|switch(?:ing)? to|settl(?:e|ing) on) (?!it\b|that\W*$)"
    r"|(?P<loose>we(?:'ll| will|'re going to| are going to) use|let's (?:use|go with|stick with|switch to))\b"
    r"|^(?:the |our |my )?(?:final )?(?:decision|agreed|settled)(?::| is\b)|^going with|let's settle on"
    r"|(?:it|that)(?:'s| is) (?:settled|decided)|^(?!t?here|look|how)(?:\S+ ){1,3}it is[.!]$)"
    # "我们决定", "最终采用", "定为", "就用"
    r"|(?:^|[，：我们咱经终后就])(?:决定|敲定|商定|说定)(?!了?[，。]$|[性着权因于])|^(?:结论|最终方案)[是：]"
    r"|(?:最终|正式|已经)确定|(?:决定|确定|最终|统一)(?:使?用|采用|选)|(?<![设固稳规制锁绑预约指限])定为"
    r"|就定(?![期时])|.{4}，(?:就这[么样])?定了"
    r"|(?:^|[我咱们]|[a-z] ?)就[用选]|们(?:采用|选用|改用|就?用)"
)
UNSETTLED = (
    r"(?i)\b(?:if|whether|once|unless|maybe|perhaps|might|probably|suppose|assuming|example|yet"
    r"|haven't|not sure|recommend|suggest|could)\b"
    r"|\[|如果|假如|要是|是否|还没|尚未|可能|也许|建议|可以|比如|例如|一旦"
)


def hinted(text: str) -> list[str]:
    """The sentences that may settle something, found without reading the rest of the text."""
    lowered = " " + text.replace("İ", "I").lower().replace("\n", " ")  # only İ grows when lowered
    found: dict[str, None] = {}
    for hint in HINTS[:1] if text.isascii() else HINTS:
        hits = [hit.start() for hit in islice(re.finditer(hint, lowered), 5000)]
        for at in hits[:30] + hits[30:][-30:]:
            before = re.split(BREAK, text[max(at - 400, 0) : at])[-1]
            found |= dict.fromkeys(split(before + text[at : at + 400].partition("\n")[0])[:1])
    return list(found)


def is_decision(sentence: str, by_user: bool = True) -> bool:
    """Whether a trimmed sentence states a choice as made, not as advice, an option or a question."""
    sentence = unquoted(sentence)
    cue = re.search(SETTLED, sentence)
    if not cue or re.search(UNSETTLED, sentence[: cue.end() + 12]) or is_question(sentence):
        return False
    # An assistant says "we'll use" in any lesson. It settles something only when it names a thing.
    return by_user or not cue["loose"] or bool(re.search(r"[A-Z\d]", sentence[cue.end() :][:40]))
