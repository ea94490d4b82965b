"""Checks on wording that need no understanding."""

import re

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_WORD = re.compile(r"[^\W\d_]+")


def occurrences(words: str, text: str) -> list[int]:
    """Where `words` stand in `text`, but not as a part of a longer number or word: 5 is not in 75 or in 5.2."""
    if not words.strip():
        return []
    before = r"(?<!\d)(?<!\d[.,])" if words[0].isdigit() else r"(?<![A-Za-z])" if _is_latin(words[0]) else ""
    after = r"(?![.,]?\d)" if words[-1].isdigit() else r"(?![A-Za-z])" if _is_latin(words[-1]) else ""
    return [found.start() for found in re.finditer(before + re.escape(words) + after, text)]


def numbers_in(text: str) -> list[str]:
    return _NUMBER.findall(text)


def adds_nothing(restatement: str, source: str) -> bool:
    """Whether every number and name in `restatement` is also in `source`. A name is a capital within a sentence."""
    names = [word for word in _WORD.findall(restatement)[1:] if word[0].isupper() and len(word) > 1]
    folded = source.casefold()
    return set(numbers_in(restatement)) <= set(numbers_in(source)) and all(name.casefold() in folded for name in names)


def says_again(new: str, old: str) -> bool:
    """Whether most words of the shorter text are in the other too."""
    ours, theirs = (set(_WORD.findall(text.casefold())) for text in (new, old))
    return 2 * len(ours & theirs) > min(len(ours), len(theirs))


def clip(text: str, limit: int) -> str:
    """At most `limit` characters, from both ends, since a request is at the start or at the end of a long text."""
    if len(text) <= limit:
        return text
    head = (limit - 3) * 2 // 3
    return f"{text[:head]} … {text[len(text) - (limit - 3 - head) :]}"


def _is_latin(character: str) -> bool:
    return character.isascii() and character.isalpha()
