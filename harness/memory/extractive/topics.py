"""What text is about: its content words, its names, and the gist of many summaries."""

import re
from collections import Counter
from collections.abc import Sequence

from harness.memory.extractive.length import HAN, is_chinese, shorten
from harness.memory.extractive.sentences import prose

COMMON = """a about actually after again all already also always am an and another answered any anything are
as ask asked at awesome back based be because been before being best better both but by can can't certainly
could decided definitely did didn't do does doesn't doing don't done each especially even ever every few
find first for from get getting give glad go going good got great had happy has have having he hear hello
help helpful her here here's hey hi him his hope how however i i'd i'll i'm i've idea ideas if in interested
into is isn't it it's its just keep kinda know last let let's like ll looking lot love made make many may
maybe me might more most much must my need never new next no not now of off oh ok okay on once one only or
other our out over please pretty provide really recently reply said see settled she should since so some
something sounds still such sure take tell than thank thanks that that's the their them then there there's
these they they're thing things think thinking this those though through time tips to too try trying up us
use used using very want wanted was way we we'll we're we've welcome well were what what's when where
whether which while who why will with wondering would wow yeah yes yet you you'll you're you've your"""
STOP = frozenset(COMMON.split())
STOP_ZH = (
    "我们|你们|他们|咱们|什么|怎么样?|如何|可以|能不能|应该|需要|这[个些样种]|那[个些样]|一[个些下起点直定种]"
    "|今天|现在|已经|还是|觉得|感觉|特别|非常|比较|因为|所以|但是|如果|就是|没有|有没有|知道|听起来|建议"
    "|决定|要求|问题|时候|具体|确实|主要|比如|真的|注意|大概|最近|思路|清晰|明白|心里|可能|或者|自己"
    "|[我你您他她它的了是在和与或也都就还很太吗呢吧啊呀把被给让这那有不没要想说问答请帮又再得着个]"
)
# Chinese has no spaces, but most of its words are pairs of characters, counted from a function word.
PAIR = f"[{HAN}]{{2}}(?:[{HAN}](?![{HAN}]))?"
WORD = r"[A-Za-z\d][A-Za-z\d_'+#]*+(?:[./-][A-Za-z\d_]++)*+"
NAME = (
    r"(?a)(?<![\w./-])(?:[A-Z][a-z]++(?: [A-Z][a-z]++){0,3}(?![\w/+#-]|\.\w)"
    r"|[~./]{0,3}[A-Za-z_][\w+#]*+(?:[./-]\w++)*+)"
    r"|《[^《》]{1,20}》|[小老][王李张刘陈杨赵吴]"
    r"|[王李张刘陈杨赵黄吴周徐孙朱胡郭何林罗郑](?:先生|女士|老师|医生|经理|总)"
    rf"|(?<![行一这那两几主紧])(?!陈[列述旧])[王李张刘陈杨赵吴徐孙朱郭郑冯邓][{HAN}]{{1,2}}?"
    r"(?=[，。、 的说是在来和跟也把负那]|$)"
)
TITLE = r"(?m)^#+ .*|^[ \d.*-]{0,8}\*\*[\w &]{1,40}:?\*\*(?=:|(?<=:..)|$)"
SUBJECT = r"'s| (?:and|said|says|likes|works|wants|moved|owns|will|has|\d)"
CALENDAR = r"\w+days?|[AP]M|\w+uary|March|April|June|July|August|\w+(?:em|o)ber"


def terms(text: str) -> list[str]:
    """The content words of a short text, in lower case."""
    words = [word for word in re.findall(WORD, text.lower()) if word not in STOP]
    return words if text.isascii() else words + re.findall(PAIR, re.sub(STOP_ZH, " ", text))


def entities(text: str) -> list[str]:
    """Up to eight names of people, products, identifiers and files, the most mentioned first."""
    text = prose(re.sub(TITLE, "", text[:20_000])).replace("`", "")
    names: Counter[str] = Counter()
    for found in re.finditer(NAME, text):
        name, before, after = found[0], text[: found.start()][-2:], text[found.end() :][:8]
        keep: object = re.search(f"[{HAN}]", before + after[:2])  # amid Chinese, any Latin word is a name
        if re.fullmatch(r"[A-Z][a-z]+(?: \w+)*", name):  # opening a sentence, a capital alone proves nothing
            keep = keep or " " in name or re.match(r"[\w,] |.\(", before) or re.match(SUBJECT, after)
            name = " ".join(word for word in name.split() if word.lower() not in STOP)
        else:
            keep = keep or not re.fullmatch(r"[A-Za-z][a-z]*(?:[-/][A-Z]?[a-z]+)*|e\.g|i\.e", name)
        if keep and 1 < len(name) <= 80 and name.lower() not in STOP and not re.fullmatch(CALENDAR, name):
            names[name] += 1
    return [name for name, _ in names.most_common(8)]


def gist(summaries: Sequence[str]) -> str:
    """A line of at most 14 words on what a range of turns was about: its names and recurring topics."""
    text = " ".join(summary[:240] for summary in summaries[:: len(summaries) // 48 + 1]) + " "
    chinese = is_chinese(text[:600])
    latin = text.encode("ascii", "replace").translate(bytes.maketrans(b',;:"()!?', b" " * 8)).decode()
    counts = Counter(latin.replace(". ", " ").split())
    if re.search(f"[{HAN}]", text):
        counts.update(re.findall(PAIR, re.sub(STOP_ZH, " ", text)))
    weights = {
        word: count * (1 if word == word.lower() else 2) + min(len(word), 8) / 10
        for word, count in counts.most_common()[:80]
        if 1 < len(word) < 40 and word[0].isalpha() and word.lower() not in STOP
    }
    ranked = sorted(weights, key=lambda word: -weights[word])[: 6 if chinese else 9]
    topics = list({word.lower().removesuffix("s"): word for word in ranked}.values())
    if not topics:
        return "闲聊" if chinese else "Small talk"
    return shorten("谈到" + "、".join(topics) if chinese else "About " + ", ".join(topics), 14)
