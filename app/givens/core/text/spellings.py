"""Whether a value, as a program takes it, is one that a person has put in words: 2027-03-03 and "3 March"."""

import re
from contextlib import suppress
from datetime import datetime
from functools import cache

from icu4py.messageformat import MessageFormat

from givens.core.text.matching import numbers_in, occurs

_DATE = re.compile(r"(?<!\d)(\d{4})-(\d\d)-(\d\d)(?!\d)")
_TIME = re.compile(r"(?<![\d:+-])([01]?\d|2[0-3]):([0-5]\d)")
_THOUSANDS = re.compile(r"(?<=\d)[,.](?=\d{3}(?!\d))")
_NUMBER = re.compile(r"-?\d{1,12}(?:\.\d+)?")
_MOST_SPELLED = 1000


def spells(value: str, words: str, language: str, sentence: str = "") -> bool:
    """`words` may be only the day or only the month of a date that stands whole in their `sentence`."""
    value, words = value.strip().casefold(), words.casefold()
    if occurs(value, words) or occurs(words, value.replace("_", " ")):
        return True
    if _NUMBER.fullmatch(value):
        return _has_number(abs(float(value)), words, language)
    for date in _DATE.finditer(value):
        with suppress(ValueError, OverflowError):
            day = datetime(int(date[1]), int(date[2]), int(date[3]), 12)
            if _has_date(day, words, language, sentence.casefold() or words):
                return True
    return any(_has_time(int(time[1]), time[2], words, language) for time in _TIME.finditer(value))


def _has_date(day: datetime, words: str, language: str, sentence: str) -> bool:
    months = _written("{0,date,MMMM}|{0,date,MMM}|{0,date,LLLL}", day, language)
    if not numbers_in(sentence) and any(name == words for name in months):
        return True
    has_day = _has_number(day.day, sentence, language)
    has_month = any(occurs(name, sentence) for name in months) or _has_number(day.month, sentence, language)
    in_words = _has_number(day.day, words, language) or any(occurs(name, words) for name in months)
    weekday = any(occurs(name, words) for name in _written("{0,date,EEEE}", day, language))
    # "The 3rd" names no month at all.
    bare = len(numbers_in(sentence)) <= 1 and not any(occurs(name, sentence) for name in _months(language))
    return weekday or (in_words and has_day and (has_month or bare))


def _has_time(hour: int, minute: str, words: str, language: str) -> bool:
    hours = {hour, hour % 12 or 12}
    if minute == "00" and any(_has_number(each, _TIME.sub("", words), language) for each in hours):
        return True
    return any(occurs(f"{each}{mark}{minute}", words) for each in hours for mark in ":.h")


def _has_number(number: float, words: str, language: str) -> bool:
    plain = _THOUSANDS.sub("", words)
    pieces = (
        piece for found in numbers_in(plain) for piece in (found, *re.split("[.,:]", found)[: 3 * (":" not in found)])
    )
    if any(_NUMBER.fullmatch(piece) and float(piece) == number for piece in pieces):
        return True
    if number != int(number) or number > _MOST_SPELLED:
        return False
    names = _written("{0,spellout}|{0,spellout,%spellout-ordinal}", int(number), language)
    return any(occurs(name, words) for name in names)


@cache
def _months(language: str) -> set[str]:
    days = (datetime(2000, month, 15) for month in range(1, 13))
    return {name for day in days for name in _written("{0,date,MMMM}|{0,date,MMM}", day, language)}


def _written(pattern: str, value: int | datetime, language: str) -> set[str]:
    """In that language, and in English."""
    texts = (_format(pattern, each).format({"0": value}) for each in {language, "en"})
    return {name.casefold().replace("\xad", "").rstrip(".") for text in texts for name in text.split("|")}


@cache
def _format(pattern: str, language: str) -> MessageFormat:
    return MessageFormat(pattern, language if re.fullmatch("[a-z]{2,3}", language) else "en")
