"""Find the days that a text speaks of, in English or Chinese."""

import calendar
import re
import string
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple


class Span(NamedTuple):
    """The days from `first` to `last`, both included."""

    first: date
    last: date


def spans(text: str, today: date) -> list[Span]:
    """The dates and periods in `text`, which was written on `today`."""
    text = text.lower()
    # The whole English words, and the marks by which a year or a Chinese date shows
    present = _CUES.intersection(text.encode("ascii", "replace").translate(_SEPARATORS).decode().split())
    present |= {mark for mark in (("19", "20") if text.isascii() else _MARKS) if mark in text}
    found = []
    for cues, pattern, read in _RULES if present else ():
        if not cues.isdisjoint(present):  # far cheaper than the pattern
            for match in pattern.finditer(text):
                with suppress(ValueError, OverflowError):  # 31 February
                    found.append(read(match, today))
            text = pattern.sub(" ", text)
    return found


def day_terms(periods: list[Span]) -> list[str]:
    """An index term for each day of the periods that last a month or less."""
    days = {
        first + timedelta(offset)
        for first, last in periods
        if (last - first).days < 31
        for offset in range((last - first).days + 1)
    }
    return [f"#{day}" for day in sorted(days)]


_MONTHS = "january february march april may june july august september october november december".split()
_MONTH_CUES = [month[:3] for month in _MONTHS]
_MONTH_WORDS = [*_MONTHS, *_MONTH_CUES, "sept"]
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_UNITS = {"day": 1, "week": 7, "month": 30, "year": 365, "天": 1, "周": 7, "星期": 7, "月": 30, "年": 365}
_COUNTS = {
    **{word: n for n, word in enumerate("one two three four five six seven eight nine ten".split(), 1)},
    **{word: n for n, word in enumerate("一二三四五六七八九十", 1)},
    "a": 1,
    "couple of": 2,
    "few": 3,
    "several": 4,
    "两": 2,
    "几": 3,
}
_NEAR_DAYS = {
    "day before yesterday": -2,
    "yesterday": -1,
    "last night": -1,
    "today": 0,
    "tonight": 0,
    "day after tomorrow": 2,
    "tomorrow": 1,
    "前天": -2,
    "昨天": -1,
    "昨晚": -1,
    "今天": 0,
    "今晚": 0,
    "明天": 1,
    "后天": 2,
}
_STEPS = {"last": -1, "this": 0, "next": 1, "上上": -2, "上": -1, "这": 0, "本": 0, "下下": 2, "下": 1}
_STEPS |= {"去": -1, "今": 0, "明": 1}


def _around(day: date, slack: int = 0) -> Span:
    return Span(day - timedelta(slack), day + timedelta(slack))


def _month(year: int, month: int) -> Span:
    return Span(date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1]))


def _count(word: str | None) -> int:
    return _COUNTS.get(word) or int(word) if word else 1


def _calendar(match: re.Match[str], today: date) -> Span:
    """A day or a month. Without a year, it is the latest one that is at most three months ahead."""
    name, day = match["month"], match.groupdict().get("day")
    month = _MONTH_CUES.index(name[:3]) + 1 if name[:3] in _MONTH_CUES else _count(name)
    year = int(match["year"] or today.year + (today.month + 3 - month) // 12)
    return _around(date(year, month, int(day))) if day else _month(year, month)


def _near_day(match: re.Match[str], today: date) -> Span:
    return _around(today + timedelta(_NEAR_DAYS[match[0]]))


def _ago(match: re.Match[str], today: date) -> Span:
    """Vague by half the unit: two weeks ago is 11 to 17 days ago."""
    unit = _UNITS[match["unit"]]
    return _around(today - timedelta(_count(match["count"]) * unit), unit // 2)


def _recent(match: re.Match[str], today: date) -> Span:
    return Span(today - timedelta(_count(match["count"]) * _UNITS[match["unit"]]), today)


def _weekday(match: re.Match[str], today: date) -> Span:
    step = _STEPS[match["step"]]
    if match["weekday"] not in _WEEKDAYS:  # 上周三 is in last week
        weekday = "一二三四五六日天".index(match["weekday"])
        return _around(today + timedelta(7 * step + min(weekday, 6) - today.weekday()))
    ahead = _WEEKDAYS.index(match["weekday"]) - today.weekday()  # "last Wednesday" is the nearest
    return _around(today + timedelta(step * (step * ahead % 7 or 7) if step else ahead))


def _period(match: re.Match[str], today: date) -> Span:
    step, unit = _STEPS[match["step"]], match["unit"]
    if unit in ("year", "年"):
        return Span(date(today.year + step, 1, 1), date(today.year + step, 12, 31))
    if unit in ("month", "月"):
        year, month = divmod(today.year * 12 + today.month - 1 + step, 12)
        return _month(year, month + 1)
    monday = today + timedelta(7 * step - today.weekday())
    return Span(monday + timedelta(5 if unit in ("weekend", "周末") else 0), monday + timedelta(6))


_MONTH = rf"(?P<month>{'|'.join(_MONTH_WORDS)})\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? ?(?P<year>(?:19|20)\d\d)\b)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = rf"(?P<unit>{'|'.join(_UNITS)})"
_STEP = r"\b(?P<step>last|this|next) "
_STEP_ZH = r"(?P<step>上上|下下|[上这本下])个?"
_STEP_CUES = ["last", "this", "next"]

# Words without which a pattern cannot match, the pattern, and its reader. Earlier rules win.
_RULES: list[tuple[frozenset[str], re.Pattern[str], Callable[[re.Match[str], date], Span]]] = [
    (frozenset(cues), re.compile(pattern), read)
    for cues, pattern, read in [
        (["19", "20"], r"(?<!\d)(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?!\d)", _calendar),
        (_MONTH_WORDS, rf"\b{_DAY} (?:of )?{_MONTH}{_YEAR}?", _calendar),
        (_MONTH_WORDS, rf"\b{_MONTH} {_DAY}{_YEAR}?", _calendar),
        (_MONTH_WORDS, rf"\b{_MONTH}{_YEAR}", _calendar),
        (_MONTH_WORDS, rf"\b(?:in|of|during|since|last|early|late|and) {_MONTH}{_YEAR}?", _calendar),
        (["月"], r"(?:(?P<year>\d{4})年)?(?P<month>\d\d?)月(?:(?P<day>\d\d?)[日号])?", _calendar),
        ([day.split()[-1] for day in _NEAR_DAYS], "|".join(_NEAR_DAYS), _near_day),
        (["ago"], rf"\b{_COUNT} {_UNIT}s? ago\b", _ago),
        (["前"], rf"{_COUNT}个?{_UNIT}[以之]?前", _ago),
        (["past", "last"], rf"\b(?:past|last(?= \w+ (?:of )?\w+s\b)) (?:{_COUNT} )?{_UNIT}s?\b", _recent),
        (["最近", "过去"], rf"(?:最近|过去){_COUNT}个?{_UNIT}", _recent),
        (_STEP_CUES, rf"{_STEP}(?P<weekday>{'|'.join(_WEEKDAYS)})", _weekday),
        (["周", "星期"], rf"{_STEP_ZH}(?:周|星期)(?P<weekday>[一二三四五六日天])", _weekday),
        (_STEP_CUES, rf"{_STEP}(?P<unit>weekend|week|month|year)\b", _period),
        (["周", "星期", "月"], rf"{_STEP_ZH}(?P<unit>周末|周|星期|月)", _period),
        (["年"], r"(?P<step>[去今明])(?P<unit>年)", _period),
    ]
]
_CUES = {cue for cues, _, _ in _RULES for cue in cues}
_MARKS = {cue for cue in _CUES if not (cue.isascii() and cue.isalpha())}
_SEPARATORS = bytes(byte if chr(byte) in string.ascii_lowercase else ord(" ") for byte in range(256))
