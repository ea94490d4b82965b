"""Look for many values in long texts, in time that grows with their sizes and not with the product."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from givens.core.text.matching import numbers_in, occurs, occurs_at

_THOUSANDS = re.compile(r",(?<=\d,)(?=\d{3}(?!\d))")
_WORD = re.compile(r"[^\W_]+")
_SCANS = 40
"""An index costs about as much as this many passes over the texts."""
_NUMBERS_AT_ONCE = 2**16


class Haystack:
    """Letter case and thousands separators do not count. Texts are read only as far as needed, in their order."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._unread = iter(texts)
        self._texts: list[str] = []
        self._numbers: dict[int, set[float]] = {}
        self._searches = 0
        self._joined = ""
        self._places: defaultdict[str, list[int]] = defaultdict(list)

    def has_words(self, words: str) -> bool:
        words = _plain(words).strip()
        self._searches += 1
        if self._searches == _SCANS:
            self._index()
        forms = dict.fromkeys((words, words.replace("_", " ")))
        return any(map(self._is_indexed, forms)) or any(occurs(form, text) for text in self._each() for form in forms)

    def has_number(self, number: float) -> bool:
        """Whatever its sign."""
        number = abs(number)
        digits = f"{number:f}".partition(".")[0] if isinstance(number, float) else str(number)
        for index, text in enumerate(self._each()):
            if index not in self._numbers and digits in text:
                self._numbers[index] = set(_values(text))
            if number in self._numbers.get(index, ()):
                return True
        return False

    def matches(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.search, self._each()))

    def _each(self) -> Iterator[str]:
        yield from self._texts
        for text in self._unread:
            self._texts.append(_plain(text))
            yield self._texts[-1]

    def _index(self) -> None:
        self._joined = "\n".join(self._each())
        for word in _WORD.finditer(self._joined):
            self._places[word[0]].append(word.start())

    def _is_indexed(self, words: str) -> bool:
        """Tries the places of the rarest word. It can miss, as with a number that is run together with letters."""
        found = [(self._places.get(word[0], []), word.start()) for word in _WORD.finditer(words)]
        places, offset = min(found, key=lambda pair: len(pair[0]), default=([], 0))
        return any(occurs_at(words, self._joined, place - offset) for place in places if place >= offset)


def _plain(text: str) -> str:
    return _THOUSANDS.sub("", text).casefold()


def _values(text: str) -> Iterator[float]:
    """In pieces, since other threads stand still during a single search."""
    start = 0
    while start < len(text):
        end = text.find(" ", start + _NUMBERS_AT_ONCE) + 1 or len(text)
        for written in numbers_in(text[start:end]):
            yield from _readings(written)
        start = end


def _readings(written: str) -> Iterator[float]:
    """One comma is a decimal comma. Several part the cells of a row, or the numbers of a list."""
    for form in written.split(",") if written.count(",") > 1 else [written.replace(",", ".")]:
        try:
            yield int(form) if form.isdecimal() else float(form)
        except ValueError:
            continue
