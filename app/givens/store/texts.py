"""Store each long text of a session once, however many events, prompts and snapshots hold it.

A long JSON string is replaced by its number in the session's list of texts. What is still long after that, and the
texts themselves, are compressed with the latest texts as the dictionary, so that a passage which is only quoted, or is
cut into sentences, takes little room either. All of it works on JSON as bytes, and knows nothing of events.
"""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Collection, Iterator
from functools import cache
from itertools import compress, count
from struct import Struct
from typing import Any

import zstandard

from givens.core.text.jsontext import loads

_LONG = 256
_STRETCH = 2**18
_WORTH_COMPRESSING = 2048
_COMPRESSED = "zstd:"
# Valid JSON never holds a raw control character, so these cannot be taken for anything that a user wrote.
_BACKSLASH, _QUOTE, _NUMBERED, _BETWEEN = b"\x01", b"\x02", b"\x03", b"\x04"
_NUMBER = re.compile("\x03([0-9]+)")
# A dictionary in step with what is compressed keeps the work in step with it too.
_DICTIONARY_TIMES = 8
_DICTIONARY_TEXTS = 2000
_HEADER = Struct("<IIQ")


class Texts:
    """One session's texts, as JSON strings, in the order of the commits that brought them. It only grows."""

    def __init__(self) -> None:
        self.all: list[bytes] = []
        self.numbers: dict[bytes, int] = {}
        self.size = 0

    def copy(self) -> "Texts":
        other = Texts()
        other.extend(0, self.all[:])
        return other

    def extend(self, first: int, new: Collection[bytes]) -> None:
        """Nothing happens if the commit has been seen before."""
        if first == len(self.all):
            self.all.extend(new)
            self.numbers.update(zip(new, count(first)))
            self.size += sum(map(len, new))

    def take_in(self, stored: bytes) -> None:
        """What `Packer.new_texts` gave."""
        _, first, _ = _HEADER.unpack_from(stored)
        if first == len(self.all):
            self.extend(first, _decompress(stored, self.all).split(_BETWEEN))


class Packer:
    """For one commit. Its new texts join the session's only once it is saved."""

    def __init__(self, texts: Texts) -> None:
        self._texts, self._first = texts, len(texts.all)
        self._new: dict[bytes, int] = {}

    def refer(self, value: bytes, *, inline: Collection[bytes] = (), add: bool = True) -> str:
        """The JSON `value` with numbers for its long strings. Those in `inline` get none unless they have one."""
        return "".join(self._refer(parts, inline, add=add).decode() for parts in _cut(value))

    def _refer(self, parts: list[bytes], inline: Collection[bytes], *, add: bool) -> bytes:
        found = False
        for at, text in _long(parts):
            number = self._texts.numbers.get(text, self._new.get(text))
            if number is None and add and text not in inline:
                number = self._new[text] = self._first + len(self._new)
            if number is not None:
                parts[at], found = b"%b%d%b" % (_NUMBERED, number, _BETWEEN), True
        joined = b'"'.join(parts)
        if found:
            joined = joined.replace(b'"' + _NUMBERED, _NUMBERED).replace(_BETWEEN + b'"', b"")
        return _unmasked(joined)

    def compress(self, text: str) -> str:
        if len(text) < _WORTH_COMPRESSING:
            return text
        return _COMPRESSED + b64encode(_compress(text.encode(), [*self._earlier(), *self._new])).decode()

    def new_texts(self) -> bytes | None:
        return _compress(_BETWEEN.join(self._new), self._earlier()) if self._new else None

    def saved(self) -> None:
        self._texts.extend(self._first, self._new)

    def _earlier(self) -> list[bytes]:
        return self._texts.all[: self._first]


class Unpacker:
    """Whatever it parses shares one copy of each text."""

    def __init__(self, texts: Texts) -> None:
        self._texts = texts
        self._string = cache(lambda number: loads(b'"%b"' % texts.all[int(number)]))

    def decompress(self, stored: str) -> str:
        if not stored.startswith(_COMPRESSED):
            return stored
        return _decompress(b64decode(stored.removeprefix(_COMPRESSED)), self._texts.all).decode()

    def parse(self, text: str) -> Any:
        """The reverse of `Packer.refer`. NaN, which is never stored, makes the parser ask for each string in turn."""
        if "\x03" not in text:
            return loads(text)
        parts = _NUMBER.split(text)
        numbers = iter(parts[1::2])
        return json.loads("NaN".join(parts[::2]), parse_constant=lambda _: self._string(next(numbers)))


def long_strings(value: bytes) -> set[bytes]:
    return {text for parts in _cut(value) for _, text in _long(parts)}


def _cut(value: bytes) -> Iterator[list[bytes]]:
    """Every second part is a string. A stretch at a time, since the parts take many times the memory of the whole."""
    masked, start = value.replace(b"\\\\", _BACKSLASH).replace(b'\\"', _QUOTE), 0
    while (end := masked.find(b'"', start + _STRETCH)) >= 0:
        # A stretch ends just before a string.
        if masked.count(b'"', start, end) % 2 and (end := masked.find(b'"', end + 1)) < 0:
            break
        yield masked[start:end].split(b'"')
        start = end
    yield masked[start:].split(b'"')


def _unmasked(part: bytes) -> bytes:
    return part.replace(_BACKSLASH, b"\\\\").replace(_QUOTE, b'\\"')


def _long(parts: list[bytes]) -> Iterator[tuple[int, bytes]]:
    """An object's keys are left out."""
    for at in compress(count(1, 2), map(_LONG.__le__, map(len, parts[1::2]))):
        if not parts[at + 1].startswith(b":"):
            yield at, _unmasked(parts[at])


def _compress(data: bytes, earlier: list[bytes]) -> bytes:
    """The header says which of `earlier` made the dictionary."""
    room = longest = _DICTIONARY_TIMES * len(data)
    start = stop = len(earlier)
    while room > 0 and start > max(0, stop - _DICTIONARY_TEXTS):
        start -= 1
        room -= len(earlier[start]) if len(earlier[start]) <= longest else 0
    dictionary = _dictionary(earlier[start:stop], longest)
    # The defaults would look back over a few megabytes only, and remember little of those.
    bits = min((len(data) + (len(dictionary) if dictionary else 0)).bit_length(), 27)
    tuning = zstandard.ZstdCompressionParameters.from_level(
        3, window_log=max(bits, 10), hash_log=max(min(bits - 2, 22), 10), chain_log=max(min(bits - 3, 21), 10)
    )
    frame = zstandard.ZstdCompressor(dict_data=dictionary, compression_params=tuning).compress(data)
    return _HEADER.pack(start, stop, longest) + frame


def _decompress(stored: bytes, texts: list[bytes]) -> bytes:
    start, stop, longest = _HEADER.unpack_from(stored)
    if stop > len(texts):
        raise LookupError("Some of the session's texts are missing.")
    dictionary = _dictionary(texts[start:stop], longest)
    return zstandard.ZstdDecompressor(dict_data=dictionary).decompress(stored[_HEADER.size :])


def _dictionary(texts: list[bytes], longest: int) -> zstandard.ZstdCompressionDict | None:
    joined = b"".join(text for text in texts if len(text) <= longest)
    return zstandard.ZstdCompressionDict(joined, dict_type=zstandard.DICT_TYPE_RAWCONTENT) if joined else None
