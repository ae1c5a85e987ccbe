"""Standing rules: which sentences lay one down, and which take one back."""

import re
from collections.abc import Sequence

from .length import HAN
from .sentences import is_question, own_words, split, trim, unquoted
from .topics import STOP, STOP_ZH, WORD

# Any word may be the verb of an order, except those that show a remark: "never been", "always glad".
VERB = (
    r"(?!(?:\w{2,}[^e]ed|\w{3,}ing|\w+[^su]s|an?|the|i|we|it|he|she|they|my|this|that|there|in|on|at|to|so|too|and"
    r"|been|had|was|seen|heard|thought|knew|done|felt|got|met|gonna|again|ever|before|mind|worry|forget|give up"
    r"|good|great|nice|happy|glad|here|fun|love|wanted|believe|underestimate|lose|stop|hesitate|know|have)\b)[a-z]"
)
HENCEFORTH = r"(?:from now on|from here on(?: out)?|going forward|henceforth|in (?:the )?future)"
YOU = r"(?:(?:you|we) (?:should|must|need to|are to|will)|i(?: want| need|'d like| would like) you to|make sure (?:to|you))"
RULE = (
    rf"(?i)^(?:(?:in|for|on|when|if|before|after) [^,]{{2,60}}, )?(?:please |{YOU} |remember(?: to|[:,]) )?"
    rf"(?:always|never(?:,? ever)?|(?:don't|do not) ever) {VERB}"
    rf"|^{HENCEFORTH}[,:]? (?:please |{YOU}|(?:all|every) |i (?:want|prefer)|{VERB})|^{VERB}(?!\w*').*\b{HENCEFORTH}[.!]*$"
    rf"|^(?:don't|do not) {VERB}.* (?:any ?more|ever again)\b|^stop (?:using|adding|saying|apologi|calling me|asking|putting)"
    rf"|^(?:whenever|every time|each time) (?:i (?:ask|say|send|paste|give)|you) [^,]+, (?:please |{YOU}|{VERB})"
    r"|^(?:please )?remember(?:(?: this)?:| that (?=the |i\b|my |we |our |(?-i:[A-Z]))|,? (?=i |i'm |my |our ))"
    r"|^(?:请你?|麻烦你?|你要?)?(?:记住|牢记|记好)(?![了啦]|的)"
    r"|^(?:请你?|你)?(?:以后|今后|往后|从现在[起开]始?|从今[以往]后)(?!，?(?:我(?!们|[问说让发])|[有再还也会就可能要如想]))"
    r".{0,30}?(?:都|一律|不要|别|请|必须|只|统一|不许|不准|记得|[用叫])"
    r"|^(?:以后|今后)(?:再也|也)?(?:不要|别|要)|^(?:请你?|你)?(?:别再|不要再|不许|不准|禁止|永远(?:不要|别|用)|始终(?:使?用|保持)|一律)"
    r"|^请?每次(?:你|回[答复]|提交|改|写).{0,20}(?:都要|都得|必须|都请|都先|记得)|^[^我，]{0,12}(?:一律|永远不要)"
)
NOT_STANDING = (
    r"(?i)\b(?:for now|this time|today|tonight|yourself|your dreams)\b|这次|今天|暂时|担心|难过|客气|我(?:就|会|再|都)|[了啦吧]，|有问题"
)

FORGET = (
    r"(?i)^(?:you can )?(?:forget|ignore|drop|cancel|scrap|remove|disregard|never mind|i take back)\b"
    r".*\b(?:rules?|instructions?|what i (?:said|told you))\b|\brule\b.*\bno longer|^(?!.*[别不]要?[忘取删]).*"
    r"(?:(?:取消|忘[掉了记]|撤[销回]|删[掉除]).*(?:规则|规定|要求)|(?:规则|规定|要求).*(?:取消|作废|不算))"
)
ALLOW = (
    r"(?i)^(?:you (?:can|may)(?!'t| not| never)|feel free|it's (?:ok|okay|fine)|go ahead).*\b(?:again|now)\b"
    r"|^you're (?:now )?allowed|\b(?:is|are) (?:ok|okay|fine|allowed)\b.*\b(?:again|now)\b|(?<!不)(?:可以|允许).*了"
)
RELEASE = r"(?i)^(?:you )?(?:no longer|(?:don't|do not) (?:need|have) to|no need to|stop )|不[用必]再|不需要再|不[用必].*了"
NEGATIVE = r"(?i)\b(?:never|don't|do not|stop|avoid|no)\b|(?<![分特区类级识])别|不[要许准用得]|禁止"
FRAMING = (
    r"\b(?:forget|ignore|drop|cancel|scrap|remove|disregard|mind|rules?|instructions?|told|longer|any ?more|stop|free"
    r"|feel|fine|allowed|ahead|forward|future|remember|instead|earlier|previous|applies|add(?:ing)?|put(?:ting)?"
    r"|includ(?:e|ing)|writ(?:e|ing)|answer\w*|repl\w+|respon\w+|speak|messages?)\b"
    r"|以后|今后|从现在[起开]始?|取消|忘[掉了记]|撤[销回]|删[掉除]|作废|规[则定]|关于|之前|那条|所有|记住|永远|一律|允许|禁止"
    r"|每次|回[答复]|信息|[改使]?用|[别加里必]"
)
# A rule that names one of these replaces a rule that differs only in naming another of its row.
RIVALS = (
    r"english|french|german|spanish|chinese|japanese|korean|italian|portuguese|russian|[中英法德日韩俄][文语]",
    r"\btabs?\b|\bspaces\b|制表符|空格",
    r"\b(?:brief|short|concise|detailed|long|verbose)(?:ly)?\b|简[短洁]|详细",
    r"metric|imperial|celsius|fahrenheit",
    r"\b(?:npm|pnpm|yarn|bun)\b",
    r"(?<=call me )\w+|(?<=叫我)\w+",
    r"\d+",
)


def is_rule(sentence: str) -> bool:
    """Whether a trimmed sentence of the user's tells the assistant how to behave from now on."""
    sentence = unquoted(sentence)
    return bool(re.search(RULE, sentence) and not re.search(NOT_STANDING, sentence) and not is_question(sentence))


def withdrawn(user: str, rules: Sequence[str]) -> list[str]:
    """The standing rules that this message takes back or reverses."""
    sentences = [trim(sentence) for sentence in split(own_words(user[:20_000]))[:60]] if rules else []
    cues = FORGET, ALLOW, RELEASE
    orders = [
        sentence
        for sentence in sentences
        if is_rule(sentence)
        or (any(re.search(cue, unquoted(sentence)) for cue in cues) and not is_question(sentence))
    ]
    return [rule for rule in rules if any(_reverses(order.lower(), rule.lower()) for order in orders)]


def _reverses(order: str, rule: str) -> bool:
    new, old = _subject(order), _subject(rule)
    forbade = bool(re.search(NEGATIVE, rule))
    about_it = len(new & old) > 0.6 * len(new)
    if re.search(FORGET, order):
        return about_it or (not new and bool(re.search(r"\ball\b|所有", order)))
    if re.search(ALLOW, order):
        return about_it and forbade
    if re.search(RELEASE, order):
        return about_it and not forbade
    if forbade != bool(re.search(NEGATIVE, order)) and about_it and len(new & old) > 0.6 * len(old):
        return True
    order, *replaced = re.split(r" instead of | rather than |, not |而不是|，不要|，别", order, maxsplit=1)
    if forbade or re.search(NEGATIVE, order):
        return False
    if replaced and old and old <= _subject(order + " " + replaced[0]) and not old <= _subject(order):
        return True
    return any(
        (ours := set(re.findall(row, order)))
        and (theirs := set(re.findall(row, rule)))
        and ours.isdisjoint(theirs)
        and _subject(re.sub(row, " ", order)) == _subject(re.sub(row, " ", rule))
        for row in RIVALS
    )


def _subject(sentence: str) -> set[str]:
    """What a rule is about: its stems and Chinese characters, less the words that any rule may have."""
    sentence = re.sub(STOP_ZH, " ", re.sub(FRAMING, " ", sentence))
    words = re.findall(f"{WORD}|[{HAN}]", sentence)
    return {re.sub(r"(?<=\w{3})(?:(?<=(\w))\1?ing|e?s|e)$", "", word) for word in words if word not in STOP}
