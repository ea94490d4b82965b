"""JSON that is sent as it is written, so that a response of any size takes little memory and holds up no other."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fastapi.responses import StreamingResponse

from givens.core.text.jsontext import dumps

_CHUNK_BYTES = 2**18
_AT_ONCE = 32


class JsonStream:
    """In a value, an iterator stands for a list, and a function for what it returns when its place is reached."""

    def __init__(self) -> None:
        self.written = 0

    def respond(self, value: dict[str, Any] | Callable[[], dict[str, Any]]) -> StreamingResponse:
        # Starlette runs a plain iterator in a thread.
        return StreamingResponse(self._chunks(_pieces(value)), media_type="application/json")

    def _chunks(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        waiting, sent = [], 0
        for piece in pieces:
            waiting.append(piece)
            self.written += len(piece)
            if self.written >= sent + _CHUNK_BYTES:
                yield b"".join(waiting)
                waiting, sent = [], self.written
        yield b"".join(waiting)


def _pieces(value: Any) -> Iterator[bytes]:
    if callable(value):
        yield from _pieces(value())
    elif isinstance(value, dict) and any(map(_is_open, value.values())):
        for at, (name, inner) in enumerate(value.items()):
            yield b"%b%b:" % (b"," if at else b"{", dumps(name))
            yield from _pieces(inner)
        yield b"}"
    elif isinstance(value, Iterator):
        yield b"["
        for at, inner in enumerate(value):
            yield b"," if at else b""
            yield from _pieces(inner)
        yield b"]"
    elif _is_open(value):
        for at in range(0, len(value), _AT_ONCE):
            yield (b"," if at else b"[") + dumps(value[at : at + _AT_ONCE])[1:-1]
        yield b"]"
    else:
        yield dumps(value)


def _is_open(value: Any) -> bool:
    """Whether it has to be written piece by piece."""
    return callable(value) or isinstance(value, Iterator) or (isinstance(value, list) and len(value) > _AT_ONCE)
