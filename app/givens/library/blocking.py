"""`Givens`: `AsyncGivens` on an event loop in a thread of its own, so that any thread can call it."""

import asyncio
import atexit
from collections.abc import Callable, Coroutine
from functools import partial, wraps
from pathlib import Path
from threading import Thread
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeVar, overload

from openai.types.chat import ChatCompletionChunk

from givens.library.client import AsyncGivens, Messages
from givens.library.replies import AsyncStream, Completion
from givens.library.session import AsyncSession, Schema
from givens.schemas.fields import FieldsOut
from givens.service.turn.output import Marks
from givens.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")


class _Loop:
    def __init__(self) -> None:
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = Thread(target=self._serve, name="givens", daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        if self._stop.is_set():
            work.close()
            raise RuntimeError("This Givens is closed.")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            # Ctrl-C stops the model's call too.
            future.cancel()

    def close(self, last: Callable[[], Coroutine[Any, Any, None]]) -> None:
        if self._stop.is_set():
            return
        try:
            self.run(last())
        finally:
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._stop.wait())


class _Twin:
    def __init__(self, loop: _Loop, twin: Any) -> None:
        self._loop, self._twin = loop, twin


def _blocking(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate[_Twin, P], T]:
    def call(self: _Twin, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._loop.run(method(self._twin, *args, **kwargs))

    return wraps(method)(call)


class Session(_Twin):
    """The REST calls on one session, as methods."""

    create = _blocking(AsyncSession.create)
    read = _blocking(AsyncSession.read)
    erase = _blocking(AsyncSession.erase)
    export = _blocking(AsyncSession.export)
    ledger = _blocking(AsyncSession.ledger)
    add = _blocking(AsyncSession.add)
    edit = _blocking(AsyncSession.edit)
    brief = _blocking(AsyncSession.brief)
    recap = _blocking(AsyncSession.recap)
    turns = _blocking(AsyncSession.turns)
    events = _blocking(AsyncSession.events)
    bill = _blocking(AsyncSession.bill)
    restart = _blocking(AsyncSession.restart)
    branch = _blocking(AsyncSession.branch)
    verify = _blocking(AsyncSession.verify)
    declare = _blocking(AsyncSession.declare)
    token = _blocking(AsyncSession.token)

    @overload
    def fields(self, model: None = None) -> FieldsOut: ...

    @overload
    def fields(self, model: type[Schema]) -> Schema | None: ...

    def fields(self, model: type[Schema] | None = None) -> FieldsOut | Schema | None:
        """With a `model`, an instance of it, or None while one of its required fields is missing."""
        found: FieldsOut | Schema | None = self._loop.run(self._twin.fields(model))
        return found


class Stream(_Twin):
    """Chunks. Leaving it early, by `close` or `with`, cancels the model's call."""

    _twin: AsyncStream
    close = _blocking(AsyncStream.close)

    @property
    def givens(self) -> Marks:
        """What Givens did. Whether it repaired the reply is known once the stream has ended."""
        return self._twin.givens

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> ChatCompletionChunk:
        try:
            return self._loop.run(self._twin.__anext__())
        except StopAsyncIteration:
            raise StopIteration from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Givens(_Twin):
    """Takes what `AsyncGivens` takes: any setting as a keyword. Threads can share one."""

    _twin: AsyncGivens
    settle = _blocking(AsyncGivens.settle)
    sessions = _blocking(AsyncGivens.sessions)
    stats = _blocking(AsyncGivens.stats)

    def __init__(self, config: str | Path | Settings | None = None, **settings: Any) -> None:
        twin = AsyncGivens(config, **settings)
        super().__init__(_Loop(), twin)
        self.settings = twin.settings
        self._close = partial(self._loop.close, twin.close)
        # For a program that ends without closing it.
        atexit.register(self._close)

    def __enter__(self) -> Self:
        try:
            self._loop.run(self._twin.open())
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Waits a few seconds for the analyst to read the last replies."""
        atexit.unregister(self._close)
        self._close()

    @overload
    def complete(
        self, *, model: str, messages: Messages, stream: Literal[False] = False, **options: Any
    ) -> Completion: ...

    @overload
    def complete(self, *, model: str, messages: Messages, stream: Literal[True], **options: Any) -> Stream: ...

    @overload
    def complete(self, *, model: str, messages: Messages, stream: bool, **options: Any) -> Completion | Stream: ...

    def complete(self, *, model: str, messages: Messages, stream: bool = False, **options: Any) -> Completion | Stream:
        """One turn, as `AsyncGivens.complete` describes it. Raises RefusedError."""
        result = self._loop.run(self._twin.complete(model=model, messages=messages, stream=stream, **options))
        return Stream(self._loop, result) if isinstance(result, AsyncStream) else result

    def session(self, session_id: str, *, owner: str | None = None) -> Session:
        """By its id or its ref. Nothing is read or created yet."""
        return Session(self._loop, self._twin.session(session_id, owner=owner))
