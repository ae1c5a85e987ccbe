"""One measure of length for both languages, and cutting text to it."""

import re
from bisect import bisect

HAN = "\u4e00-\u9fff"
WIDE = "\u3001-\u9fff\uff01-\uff65"  # written without spaces: Han, kana and their punctuation
CHARACTERS_A_WORD = 8.8  # bounds text that has few spaces, or none

# What a cut never divides: a title, a number with its unit, a name of several words, a word, a character.
ATOM = (
    r"《[^》]{1,20}》|(?:\d[\d.,:%-]*+|[零一二两三四五六七八九十百千万亿]++)[万亿]?[年月日号点位个元岁天次]"
    rf"|(?:[A-Z][a-z]+ (?=[A-Z\d])){{0,3}}[^\s{WIDE}]+(?:(?<=\d) (?:[KMGT]i?B|[bm]illion|[AP]M)\b\S*)?|\S"
)
CLAUSE_END = r"[,;.!?](?= )|[，；。！？、]"
WORD_END = rf"[^{HAN}]|[的了]|.[^{HAN}]|.[的和与在把给对从是]"  # as far as Chinese shows one
LOOSE_END = r"(?: (?:an?|the|and|or|but|of|to|in|on|at|by|for|with|that|my|is|I))*[ ,;:.，；：。、(（]*$"


def size(text: str) -> float:
    """Length in words, where 40 Chinese characters weigh as much as 25 words."""
    spaced, wide = (text, 0) if text.isascii() else re.subn(f"[{WIDE}]", " ", text)
    return max(len(spaced.replace("…", " ").split()) + wide * 25 / 40, len(text) / CHARACTERS_A_WORD)


def is_chinese(text: str) -> bool:
    return not text.isascii() and 2 * len(re.findall(f"[{HAN}]", text)) > len(re.findall("[A-Za-z]+", text))


def shorten(text: str, words: int = 25) -> str:
    """Put text on one line of at most `words` words, cut after a clause if that loses little."""
    limit = int(max(words, 0) * CHARACTERS_A_WORD)
    text = " ".join(text.split(maxsplit=limit + 1)[: limit + 1])[: limit + 40]
    if size(text) <= words:
        return text
    ends = [atom.end() for atom in re.finditer(ATOM, text) if atom.end() < limit]
    ends = ends[: bisect(ends, float(words), key=lambda end: size(text[:end]))]
    if not ends:  # a single word is over the limit
        return text[: min(limit - 1, words)] + "…" if limit else ""
    late = [end for end in reversed(ends) if end >= 0.7 * ends[-1]]
    clauses = (end for end in late if re.match(CLAUSE_END, text[end - 1 : end + 1]))
    whole_words = (end for end in late if re.match(WORD_END, text[end - 1 : end + 1]))
    end = next(clauses, 0) or next(whole_words, ends[-1])
    return re.sub(LOOSE_END, "", text[:end], count=1) + "…"
