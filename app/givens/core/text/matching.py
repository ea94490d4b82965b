"""Checks on wording that need no understanding."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

QUESTION_MARKS = ("?", "？", "؟")

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
# These scripts put no space between words, or, in Korean, none before a particle: Thai, Lao, Tibetan, Myanmar, Khmer,
# Hangul, kana and Han.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u3000-\u9fff\uac00-\ud7ff\uf900-\ufaff\uff66-\uffdc\U00020000-\U0003ffff]"
)
_DIGIT_BEFORE = re.compile(r"(?<=\d)|(?<=\d[.,])")
_DIGIT_AFTER = re.compile(r"[.,]?\d")


def occurrences(words: str, text: str) -> list[int]:
    """Where `words` stand in `text`, but not as a part of a longer number or word: 5 is not in 75 or in 5.2."""
    return list(_occurrences(words, text))


def occurs(words: str, text: str) -> bool:
    return next(_occurrences(words, text), None) is not None


def occurs_at(words: str, text: str, at: int) -> bool:
    end = at + len(words)
    if not text.startswith(words, at):
        return False
    runs_in = _DIGIT_BEFORE.match(text, at) if words[0].isdigit() else _one_word(text[at - 1 : at], words[0])
    runs_on = _DIGIT_AFTER.match(text, end) if words[-1].isdigit() else _one_word(words[-1], text[end : end + 1])
    return not (runs_in or runs_on)


def _occurrences(words: str, text: str) -> Iterator[int]:
    at = text.find(words) if words.strip() else -1
    while at >= 0:
        whole = occurs_at(words, text, at)
        if whole:
            yield at
        at = text.find(words, at + (len(words) if whole else 1))


def _one_word(left: str, right: str) -> bool:
    """Whether two neighbouring characters belong to the same word. An accent or a vowel sign can be one of them."""
    return all(side and unicodedata.category(side)[0] in "LM" and not _UNSPACED.match(side) for side in (left, right))


def words_in(text: str) -> list[str]:
    return _word().findall(text)


@cache
def _word() -> re.Pattern[str]:
    """To `re`, a combining mark is no part of a word."""
    marks = "".join(mark for mark in map(chr, range(0x300, 0x3100)) if unicodedata.category(mark)[0] == "M")
    return re.compile(rf"[^\W\d_]+(?:[{marks}]+[^\W\d_]*)*")


def length_in_words(text: str) -> int:
    """Single letters, as in a formula, do not count. Where there are no spaces, two characters count as a word."""
    return sum(max(len(word) > 1, len(_UNSPACED.findall(word)) // 2) for word in words_in(text))


def numbers_in(text: str) -> list[str]:
    return _NUMBER.findall(text)


def adds_nothing(restatement: str, source: str) -> bool:
    """Whether every number and name in `restatement` is also in `source`. A name is a capital within a sentence."""
    names = [word for word in words_in(restatement)[1:] if word[0].isupper() and len(word) > 1]
    folded = source.casefold()
    return set(numbers_in(restatement)) <= set(numbers_in(source)) and all(
        occurs(name.casefold(), folded) for name in names
    )


def asks(sentence: str) -> bool:
    return sentence.rstrip('*_"”) ').endswith(QUESTION_MARKS)


def says_again(new: str, old: str) -> bool:
    """Whether most words of the shorter text are in the other too."""
    ours, theirs = (set(words_in(text.casefold())) for text in (new, old))
    return 2 * len(ours & theirs) > min(len(ours), len(theirs))


def clip(text: str, limit: int) -> str:
    """At most `limit` characters, from both ends, since a request is at the start or at the end of a long text."""
    if len(text) <= limit:
        return text
    head = (limit - 3) * 2 // 3
    return f"{text[:head]} … {text[len(text) - (limit - 3 - head) :]}"
