"""Turn text into the terms that the keyword index holds. No term contains white space."""

import re
import threading
import unicodedata
from functools import cache, lru_cache
from itertools import filterfalse
from typing import Literal

import Stemmer

_CJK = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_CJK_RUN = re.compile(rf"[{_CJK}]+")
_PART = re.compile(rf"[^\W_{_CJK}]+")
# A word with whatever is joined to it: don't, 2026-03-31, src/app.py, ERR_CONN_RESET, a:b, C++.
_WORD = re.compile(rf"{_PART.pattern}(?:[-_./:'@]+{_PART.pattern})*(?:\+\+|#)?")
_ACCENT = re.compile("[\u0300-\u036f]")
_PILE = re.compile(r"([^\w\x00-\x7f]{32})")
_LONG = 1000  # characters; no pile in a shorter text takes long
_SPEAKER = re.compile(r"([^\W\d_]{2,20})(?: [A-Z]\w+)?(?:: |：)")

# Words that name no subject: grammar, question words and courtesies. They are indexed, but not asked for.
_EMPTY_ENGLISH = """
a about above after again all also am an and any are aren't as at be because been before being between both
but by can can't could couldn't did didn't do does doesn't doing don't during each for from had has have
haven't having he her here hers him his how i i'd i'll i'm i've if in into is isn't it its just let many me
might more most much my myself no nor not of on once only or other our ours out over own really same shall she
should so some such than that the their them then there these they this those through to too until up us
very was wasn't we we're we've were what when where which while who whom whose why will with won't would you
you're you've your yours
ah alright awesome bye cheers cool fine good goodbye got great haha hello hey hi hmm lol lot nice oh ok okay
perfect please right sorry sounds sure thank thanks thx wow yeah yep yes
ahead continue proceed
"""
_EMPTY_CHINESE = """
为什么 怎么样 是不是 有没有 没问题 知道了 什么 怎么 多少 哪里 哪儿 哪个 哪些
那个 这个 那些 这些 几个 一下 来着 请问 我们 你们 他们 可以
谢谢 多谢 感谢 好的 好吧 你好 您好 再见 收到 明白 辛苦 继续 接着
的 了 吗 呢 吧 啊 呀 哦 嗯 哈 啦 嘛 哇 哎 是 我 你 您 他 她 它 这 那 哪 啥 谁 咋
"""
_EMPTY_ALONE = frozenset("好行对")  # but 爱好 and 银行 are subjects
_EMPTY_WORDS = frozenset(_EMPTY_ENGLISH.split())
_EMPTY_CJK = re.compile("|".join(_EMPTY_CHINESE.split()))


class _Local(threading.local):
    def __init__(self) -> None:
        self.stemmer = Stemmer.Stemmer("english", 0)  # not thread-safe


_local = _Local()


def terms(text: str) -> list[str]:
    """Every term of `text`, repeats included: stems, joined words and their parts, CJK 1- and 2-grams."""
    return _stems(_words(text)) + _grams(text)


def subject_terms(text: str) -> list[str]:
    """The distinct terms that say what `text` is about; none for "thanks" or "好的"."""
    # Capitals make a keyword of a common word: NOT, IT, US.
    empty = _EMPTY_WORDS - {word.lower() for word in re.findall(r"\b(?!OK)[A-Z]{2,3}\b", text)}
    words = [word for word in _words(text, skip=empty) if word not in empty]
    grams = [gram for gram in _grams(_EMPTY_CJK.sub(" ", text)) if gram not in _EMPTY_ALONE]
    return list(dict.fromkeys(_stems(words) + grams))


def can_link(term: str) -> bool:
    """Whether two passages that share this term may be about the same thing."""
    if is_bigram(term):
        return not _EMPTY_CJK.search(term)
    return len(term) > 1 and term[0] not in "@#" and term not in _empty_stems()


@cache
def _empty_stems() -> frozenset[str]:
    return frozenset(terms(_EMPTY_ENGLISH))


def is_bigram(term: str) -> bool:
    return len(term) == 2 and bool(_CJK_RUN.match(term))


def speaker_term(term: str) -> str:
    """The term under which a speaker's messages are indexed, from the term for their name."""
    return "@" + term


def speaker_terms(message: str) -> list[str]:
    """The term for the speaker of a message that starts with "Name: ", if it does."""
    match = _SPEAKER.match(message)
    return [speaker_term(terms(match[1])[-1])] if match else []


def _words(text: str, skip: frozenset[str] = frozenset()) -> list[str]:
    if not text.isascii():  # ＪＷＴ is JWT, and café is cafe
        text = _normal("NFC", _ACCENT.sub("", _normal("NFKD", text)))
    words: list[str] = _WORD.findall(text.lower().replace("’", "'").replace("'s ", " "))
    joined = [word for word in filterfalse(str.isalnum, words) if word not in skip]
    return words + _PART.findall(" ".join(joined))


def _stems(words: list[str]) -> list[str]:
    return list(map(_stem, words))


@lru_cache(maxsize=1 << 15)
def _stem(word: str) -> str:
    return str(_local.stemmer.stemWord(word))


def _grams(text: str) -> list[str]:
    grams: list[str] = []
    if not text.isascii():
        for run in _CJK_RUN.findall(text):
            grams += run
            grams += map(str.__add__, run, run[1:])
    return grams


def fingerprint(text: str) -> str:
    """The text without what differs between two statements of the same thing: case, spaces, stops."""
    return re.sub(r"[\s,!?\"'，。！？、“”]|\.(?!\d)", "", _normal("NFC", text).casefold())


def _normal(form: Literal["NFC", "NFKD"], text: str) -> str:
    """A pile of combining marks goes in pieces, since putting one in order takes quadratic time."""
    pieces = [text] if len(text) < _LONG or text.isascii() else _PILE.split(text)
    return "".join(unicodedata.normalize(form, piece) for piece in pieces)
