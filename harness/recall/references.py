"""Turns that a message names outright: "turn 3", "the third turn", "第3轮", "block-003"."""

import re
import unicodedata

MAX_NAMED = 8

_CARDINALS = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen twenty""".split()
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth""".split()
_WORDS = {word: number for words in (_CARDINALS, _ORDINALS) for number, word in enumerate(words, 1)}
_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"两": 2, "〇": 0}
_UNITS = {"十": 10, "百": 100, "千": 1000}

_ENGLISH = rf"#?(?:\d{{1,3}},\d{{3}}|\d{{1,9}}|{'|'.join(_CARDINALS)})(?![a-z0-9])"
_CHINESE = rf"(?:\d{{1,9}}|[{''.join(_DIGITS | _UNITS)}]{{1,8}})"
_REFERENCE = re.compile(
    rf"(?<![a-z])turns? ?({_ENGLISH}(?:(?:,? and |, ?| & | or | to | ?[-–] ?){_ENGLISH}){{0,8}})"
    rf"|(?<![a-z0-9])(\d{{1,9}}(?=st|nd|rd|th)|{'|'.join(_ORDINALS)})(?:st|nd|rd|th)? turn(?![a-z])"
    rf"|第 ?({_CHINESE}(?: ?[、,和与及到至-] ?第? ?{_CHINESE}){{0,8}}) ?个?(?:轮|回合)"
    rf"|(?<![/a-z])block-(\d{{3,9}})"
)
_PIECE = re.compile(rf"\d{{1,3}},\d{{3}}(?!\d)|[a-z]+|{_CHINESE}|[-–到至]")
_RANGE = ("-", "–", "to", "到", "至")


def named_turns(text: str) -> list[int]:
    numbers: list[int] = []
    for match in _REFERENCE.finditer(unicodedata.normalize("NFKC", text).lower()):
        ranged = False
        for piece in _PIECE.findall("".join(filter(None, match.groups()))):
            if number := _number(piece):
                numbers += range(numbers[-1] + 1, number + 1)[:MAX_NAMED] if ranged and numbers else [number]
            ranged = piece in _RANGE
    return list(dict.fromkeys(numbers))[:MAX_NAMED]


def _number(piece: str) -> int:
    if piece[0].isdecimal():
        return int(piece.replace(",", ""))
    total = digit = 0
    for character in piece:
        if character in _UNITS:
            total, digit = total + (digit or 1) * _UNITS[character], 0
        else:
            digit = digit * 10 + _DIGITS.get(character, 0)
    return _WORDS.get(piece, total + digit)
