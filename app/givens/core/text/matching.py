"""Checks on wording that need no understanding."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from icu4py.breakers import WordBreaker

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
# These scripts put no space between words, or, in Korean, none before a particle: Thai, Lao, Tibetan, Myanmar, Khmer,
# Hangul, kana and Han.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u3000-\u9fff\uac00-\ud7ff\uf900-\ufaff\uff66-\uffdc\U00020000-\U0003ffff]"
)
_IDENTIFIER = re.compile(r"(?<!\w)(?:[^\W_]+(?:_[^\W_]+)+|[a-z]+[A-Z]\w+)")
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


def is_unspaced(text: str) -> bool:
    """Whether it has a script in which spaces do not part the words."""
    return _UNSPACED.search(text) is not None


def words_in(text: str) -> list[str]:
    return [text[start:end] for start, end in word_spans(text)]


def word_spans(text: str) -> Iterator[tuple[int, int]]:
    """Runs of letters. Where a script has no spaces, ICU's dictionaries say where the words end."""
    for run in _word().finditer(text):
        start = run.start()
        for word in WordBreaker(run[0], "root") if _UNSPACED.search(run[0]) else [run[0]]:
            yield start, (start := start + len(word))


@cache
def _word() -> re.Pattern[str]:
    """To `re`, a combining mark is no part of a word."""
    marks = "".join(mark for mark in map(chr, range(0x300, 0x3100)) if unicodedata.category(mark)[0] == "M")
    return re.compile(rf"[^\W\d_]+(?:[{marks}]+[^\W\d_]*)*")


def token_spans(text: str) -> list[tuple[int, int]]:
    """The words and the numbers, in order."""
    return sorted([*word_spans(text), *(number.span() for number in _NUMBER.finditer(text))])


def distinctive(text: str) -> set[str]:
    """What two people would hardly both write by chance: long figures, identifiers, and names of several words."""
    figures = (found for found in numbers_in(text) if sum(map(str.isdigit, found)) > 2 and found.strip("0.,") != "1")
    spans = list(word_spans(text))[1:]
    names = (
        text[start:end]
        for (start, middle), (second, end) in pairwise(spans)
        if text[middle:second] == " " and text[start:end].istitle() and middle - start > 1
    )
    return {*figures, *_IDENTIFIER.findall(text), *names}


def numbers_in(text: str) -> list[str]:
    return _NUMBER.findall(text)


def adds_nothing(restatement: str, source: str) -> bool:
    """Whether every number and name in `restatement` is also in `source`. A name is a capital within a sentence."""
    names = [word for word in words_in(restatement)[1:] if word[0].isupper() and len(word) > 1]
    folded = source.casefold()
    return set(numbers_in(restatement)) <= set(numbers_in(source)) and all(
        occurs(name.casefold(), folded) for name in names
    )


def same_stem(one: str, other: str) -> bool:
    """Whether two words are the same but for a short ending, as a singular and its plural often are."""
    short, long = sorted((one.strip().casefold(), other.strip().casefold()), key=len)
    return bool(short) and (short == long or (len(short) > 2 and short.isalpha() and short in (long[:-1], long[:-2])))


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
