"""Standing rules: which sentences lay one down, and which take one back."""

import re
from collections.abc import KeysView, Sequence

from harness.memory.extractive.length import HAN
from harness.memory.extractive.sentences import is_question, own_words, split, trim, unquoted
from harness.memory.extractive.topics import STOP, STOP_ZH, WORD

# Any word may be the verb of an order, except those that show a remark: "never been", "always glad".
VERB = (
    r"(?!(?:(?!embed)\w{2,}[^e]ed|\w{3,}ing|\w+[^su]s|an?|the|i|we|it|he|she|they|you|who|my|this|that|there"
    r"|in|on|at|to|so|too|and|been|had|was|seen|heard|thought|knew|done|felt|got|met|gonna|again|ever|before|when|if"
    r"|mind|worry|forget|give up|good|great|nice|happy|glad|here|fun|love|believe|underestimate|lose|stop"
    r"|hesitate|know|have)\b)[a-z]"
)
HENCEFORTH = (
    r"(?:from now on|from here on(?: out)?|going forward|henceforth"
    r"|in (?:the )?future(?=,| please| always| don't))"
)
YOU = (
    r"(?:(?:you|we) (?:should|must|need to|are to|will)|i(?: want| need|'d like| would like) you to"
    r"|make sure (?:to|you))"
)
RULE = (
    # "When you write SQL, always qualify the columns", "Logs must never hold keys"
    rf"(?i)^(?:(?:in|for|on|when|if|before|after) [^,]{{2,60}}, )?(?:please |{YOU} |remember(?: to|[:,]) )?"
    rf"(?:always|never(?:,? ever)?|(?:don't|do not) ever) {VERB}|^{VERB}\w* (?:\w+ )?must (?:never|always) "
    # "From now on, be brief", "Use tabs from now on"
    rf"|^(?:{HENCEFORTH}|as a rule)[,:]? (?:{YOU}|i (?:want|prefer)|(?:the|my|always|please) |{VERB})"
    rf"|^(?:{YOU} )?(?:always )?{VERB}(?!\w*[':])[^,]*\b{HENCEFORTH}[.!]*$"
    # "Don't use tables any more", "Stop apologising", "Whenever I paste a log, find the first error"
    rf"|^(?:don't|do not) {VERB}.* (?:any ?more|ever(?: again)?)[.!]*$"
    r"|^stop (?:using|adding|saying|apologi|calling me|asking|putting)"
    r"|^(?:whenever|every time) (?:i (?:ask|say|send|paste)"
    rf"|you(?! need| want| feel|'re)) [^,]+, (?:{YOU}|{VERB})"
    # "Remember to run the linter", but "Remember to call Ana on Friday" is a task, and much else is advice
    r"|^(?:please )?remember (?:not )?to (?!(?:have|take|stay|be|enjoy|trust) )"
    r"(?!.*\b(?:your?|hesitate|tomorrow|later|next \w+|(?:on|by) \w+day|at \d+)\b)"
    # "以后都用中文", but not "以后再说" or "以后我都早睡"
    r"|^请?你?(?:以后|今后|往后|从现在[起开]始?"
    r"|从今[以往]后)(?!，?(?:我(?![们问说让发])|[的有再还也会就可能如想找]|都会|说不))"
    r".{0,30}?(?:一律|不要|(?<![特分区])别|必须|统一|不[许准]|记得|回[答复]|叫我|(?<![费作有])用|[都请只])"
    r"|^请?你?(?:(?:以后)?(?:别再|不要再|再也不要)|不[许准]|禁止|永远[别用]|始终(?:使?用|保持))"
    r"|^请?每次(?:你|回[答复]|提交|改|写).{0,20}(?:都[要得请先]|必须|记得)|^[^我，]{0,12}(?:一律|永远不要)"
)
# Whatever follows one of these is to be kept, be it an order or a fact.
MARKED = (
    # "Remember that we run on UTC", "Remember my seat is 12A", but not "Remember that trip to Lisbon"
    r"(?i)(?:please )?(?:remember|keep in mind)(?:(?: this)?(?::| [-–—]) ?\S"
    r"|,? (?:that )?(?:i|my|we|our|the (?!key is to|time|days?\b|good old))\b| (?:that )?(?!I\b)(?-i:[A-Z])"
    r"| that (?!(?:\w+ ){0,2}(?:time|day|night|trip|summer|year|when|where|we|you|i|to|from)\b)\S+ \S+ \S"
    r"| that \S+ go(?:es)? | that .{1,40} (?:is|are|has|needs|uses|runs|must) )"
    r"|(?:(?:this is |it's )?(?:very |really )?important(?: note| rule)?(?:[:,：]| [-–—])"
    r"|never again[:,]) ?\S"
    rf"|never again (?!(?:will|would|shall) (?:i|we))(?:should you )?{VERB}"
    r"|(?:请你?|麻烦你?|你要?|一定要|帮我|给我)?(?:记住|牢记|记好)(?![了啦的]).{3}"
    r"|(?:这一?[点个条]?)?(?:很|非常|特别)?重要(?:提[示醒]|的?事[项情])?[：:，,].{3}|【重要】.{3}"
)
LONE_MARKER = (
    r"(?i)\A(?:(?:please )?remember(?: this| the following)?(?:[.!]|: *\n)"
    r"|(?:this is )?important(?:[.!]|: *\n)"
    r"|(?P<chinese>请?记住(?:以下|下面)?(?:内容)?[：！。]|(?:这很)?重要(?:[！。]|：\n)))\s*(?:[-*] )?"
)
TAG = r"(?i)[,，] ?(?:ok|okay|got it|understood|好吗|行吗|可以吗|知道吗)[?？]$"
# Where a rule starts that follows another request: "Fix it, and never log keys".
TACKED_ON = (
    r"(?:, and|;) (?=always |never |don't ever |from now on)|[，；](?=以后都|以后不要|以后别|记住|别再)"
)
ONE_OFF = r"(?i)\b(?:for now|this (?:time|once)|today|tonight)\b|这次|今天|暂时"
CHAT = r"(?i)\b(?:yourself|your dreams)\b|担心|难过|客气|我[就会再都]|有问题"

# Three ways to take a rule back: by naming it, by allowing what it forbade, by waiving what it asked.
FORGET = (
    r"(?i)^(?:you can )?(?:forget|ignore|drop|cancel|scrap|remove|disregard|never mind|i take back)\b"
    r".*\b(?:rules?|instructions?|what i (?:said|told you))\b|\brule\b.*\bno longer"
    r"|^(?!.*[别不]要?[忘取删]).*"
    r"(?:(?:取消|忘[掉了记]|撤[销回]|删[掉除]).*(?:规则|规定|要求)|(?:规则|规定|要求).*(?:取消|作废|不算))"
)
ALLOW = (
    r"(?i)^(?:you (?:can|may)(?!'t| not| never)|feel free|it's (?:ok|okay|fine)|go ahead).*\b(?:again|now)\b"
    r"|^you're (?:now )?allowed|\b(?:is|are) (?:ok|okay|fine|allowed)\b.*\b(?:again|now)\b"
    r"|(?<!不)(?:可以|允许).*了"
)
RELEASE = (
    r"(?i)^(?:you )?(?:no longer|(?:don't|do not) (?:need|have) to|no need to|stop )|不[用必]再|不需要再"
    r"|不[用必].*了"
)
NEGATIVE = r"(?i)\b(?:never|don't|do not|stop|avoid|no)\b|(?<![分特区类级识])别|不[要许准用得]|禁止"
# Words that any rule or repeal may have, whatever it is about.
FRAMING = (
    r"\b(?:forget|ignore|drop|cancel|scrap|remove|disregard|mind|rules?|instructions?|told|longer"
    r"|any ?more|stop|free|feel|fine|allowed|ahead|forward|future|remember|instead|earlier|previous|applies"
    r"|add(?:ing)?|put(?:ting)?|includ(?:e|ing)|writ(?:e|ing)|answer\w*|repl\w+|respon\w+|speak|messages?)\b"
    r"|以后|今后|从现在[起开]始?|取消|忘[掉了记]|撤[销回]|删[掉除]|作废|规[则定]|关于|之前|那条|所有|记住"
    r"|永远|一律|允许|禁止|每次|回[答复]|信息|[改使]?用|[别加里必]"
)
ENDING = r"(?<=\w{3})(?:(?<=(\w))\1?ing|e?s|e)$"
# A rule that names one of these replaces a rule that differs only in naming another of its row.
RIVALS = (
    r"(english|英[文语])|(chinese|中文|汉语)|(french|法[文语])|(japanese|日[文语])"
    r"|german|spanish|korean|italian",
    r"(\btabs?\b|制表符)|(\bspaces\b|空格)",
    r"(\b(?:brief|short|concise)(?:ly)?\b|简[短洁])|(\b(?:detail|detailed|long|verbose)\b|详细)",
    r"metric|imperial|celsius|fahrenheit",
    r"\b(?:npm|pnpm|yarn|bun)\b",
    r"(?<=call me )\w+|(?<=叫我)\w+",
    r"\d+(?=[ -]?(?:spaces|words|lines|sentences|char|columns|个?空格|个?字|行|句))",
)


def join_markers(text: str) -> str:
    """Put a marker that stands alone, such as "Important!", in one sentence with what it announces."""
    return re.sub(LONE_MARKER, lambda found: "记住：" if found["chinese"] else "Remember: ", text)


def rule_in(sentence: str) -> str:
    """The part of a trimmed sentence of the user's that says how to behave from now on, if any does."""
    sentence = re.sub(TAG, "", sentence)
    head, *tail = re.split(TACKED_ON, sentence, maxsplit=1)
    follows_request = tail and not re.search(r"(?i)\b(?:i|he|she|they|we|is|are)\b|(?<!帮)我|[他她说]", head)
    for part in [sentence, *tail] if follows_request else [sentence]:
        bare = unquoted(part)
        binds = re.match(MARKED, bare) or (re.match(RULE, bare) and not re.search(CHAT, bare))
        if binds and not is_question(bare) and not re.search(ONE_OFF, bare):
            return part
    return ""


def withdrawn(user: str, rules: Sequence[str]) -> list[str]:
    """The standing rules that this message takes back or reverses."""
    sentences = map(trim, split(own_words(user[:20_000]))[:60] if rules else [])
    orders = [sentence if _is_repeal(unquoted(sentence)) else rule_in(sentence) for sentence in sentences]
    return [
        rule for rule in rules if any(_reverses(order.lower(), rule.lower()) for order in orders if order)
    ]


def _is_repeal(sentence: str) -> bool:
    cued = any(re.search(cue, sentence) for cue in (FORGET, ALLOW, RELEASE))
    return cued and not re.search(ONE_OFF, sentence) and not is_question(sentence)


def _reverses(order: str, rule: str) -> bool:
    new, old = _subject(order), _subject(rule)
    forbade = bool(re.search(NEGATIVE, rule))
    about_it = len(new & old) > 0.6 * len(new)
    if re.search(FORGET, order):
        return about_it or (not new and bool(re.search(r"\ball\b.* rules|所有.*规则", order)))
    if re.search(ALLOW, order):
        forbidden = next(iter(_subject(re.split(NEGATIVE, rule)[-1])), None)
        obeys_it = re.search(r"without|unless|until|before|除非|之前", rule) and "now" in order
        return about_it and forbade and forbidden in new and not obeys_it
    if re.search(RELEASE, order):
        return about_it and not forbade
    if forbade != bool(re.search(NEGATIVE, order)) and about_it and len(new & old) > 0.6 * len(old):
        return True
    order, *replaced = re.split(r" instead of | rather than |, not |而不是|，不要|，别", order, maxsplit=1)
    if forbade or re.search(NEGATIVE, order):
        return False
    if replaced and old and old <= _subject(order + " " + replaced[0]) and not old <= _subject(order):
        return True
    return any(_rivals(order, rule, row) for row in RIVALS)


def _rivals(order: str, rule: str, row: str) -> bool:
    ours, theirs = ([hit.lastindex or hit[0] for hit in re.finditer(row, text)] for text in (order, rule))
    differ = len(ours) == len(theirs) == 1 and ours != theirs  # with two, one is a condition
    return differ and _subject(re.sub(row, " ", order)) == _subject(re.sub(row, " ", rule))


def _subject(sentence: str) -> KeysView[str]:
    """What a rule is about: its stems and Chinese characters, less the words that any rule may have."""
    sentence = re.sub(STOP_ZH, " ", re.sub(FRAMING, " ", sentence))
    words = re.findall(f"{WORD}|[{HAN}]", sentence)
    return dict.fromkeys(re.sub(ENDING, "", word) for word in words if word not in STOP).keys()
