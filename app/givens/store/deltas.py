"""Store a text as its difference from an earlier one.

Each brief repeats most of the one before, so a session that restarts on every turn would otherwise grow with the
square of its length.
"""

from givens.core.jsontext import dumps, loads

_MARK = "delta:"
_LINE_BREAK = "\\n"
"""As it stands in JSON."""
_WORTH_IT = 3000


def shrink(text: str, earlier: str) -> tuple[str, str]:
    """What to store for the JSON `text`, and the text that the next one is compared with."""
    if len(text) < _WORTH_IT:
        return text, earlier
    old = earlier.split(_LINE_BREAK)
    places = dict(zip(old, range(len(old)), strict=True))
    pieces: list[str | list[int]] = []
    run: list[int] | None = None
    for line in text.split(_LINE_BREAK):
        if run and run[1] < len(old) and old[run[1]] == line:
            run[1] += 1
        elif (at := places.get(line)) is not None:
            pieces.append(run := [at, at + 1])
        else:
            pieces.append(line)
            run = None
    return _MARK + dumps(pieces).decode(), text


def restore(stored: str, earlier: str) -> tuple[str, str]:
    """The reverse of `shrink`."""
    if not stored.startswith(_MARK):
        return stored, earlier
    old = earlier.split(_LINE_BREAK)
    pieces = loads(stored.removeprefix(_MARK))
    text = _LINE_BREAK.join(p if isinstance(p, str) else _LINE_BREAK.join(old[p[0] : p[1]]) for p in pieces)
    return text, text


def restore_all(stored: list[str], earlier: str = "") -> tuple[list[str], str]:
    texts = []
    for each in stored:
        text, earlier = restore(each, earlier)
        texts.append(text)
    return texts, earlier
