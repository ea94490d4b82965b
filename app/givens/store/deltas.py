"""Store a text as its difference from an earlier one.

Each brief repeats most of the one before, so a session that restarts on every turn would otherwise grow with the
square of its length.
"""

from collections.abc import Iterable, Iterator

from givens.core.text.jsontext import dumps, loads

_MARK = "delta:"
_WORTH_IT = 3000
_PROBE = 64
# Each search can scan the whole of the earlier text. What is left after this many is stored as it is.
_SEARCHES = 100


def shrink(text: str, earlier: str) -> tuple[str, str]:
    """What to store for the JSON `text`, and the text that the next one is compared with."""
    if len(text) < _WORTH_IT:
        return text, earlier
    pieces: list[str | tuple[int, int]] = []
    at, stride, hint = 0, _PROBE, 0
    for _ in range(_SEARCHES):
        probe = text[at : at + _PROBE]
        if len(probe) < _PROBE:
            break
        # Texts keep their order, so the best match is likely to come after the last one.
        start = earlier.find(probe, hint)
        start = start if start >= 0 else earlier.find(probe, 0, hint + _PROBE)
        if start < 0:
            pieces.append(text[at : at + stride])
            at, stride = at + stride, stride * 3 // 2
        else:
            length = _shared(text, at, earlier, start)
            pieces.append((start, hint := start + length))
            at, stride = at + length, _PROBE
    return _MARK + dumps([*pieces, text[at:]]).decode(), text


def _shared(text: str, at: int, earlier: str, start: int) -> int:
    """For how many characters the two agree."""
    length, step = 0, 4096
    while step:
        piece = text[at + length : at + length + step]
        if piece and earlier.startswith(piece, start + length):
            length += len(piece)
        else:
            step //= 2
    return length


def restore(stored: str, earlier: str) -> tuple[str, str]:
    """The reverse of `shrink`."""
    if not stored.startswith(_MARK):
        return stored, earlier
    pieces = loads(stored.removeprefix(_MARK))
    text = "".join(piece if isinstance(piece, str) else earlier[slice(*piece)] for piece in pieces)
    return text, text


def restore_each(stored: Iterable[str]) -> Iterator[str]:
    earlier = ""
    for each in stored:
        text, earlier = restore(each, earlier)
        yield text
