"""`Givens`: `AsyncGivens` on an event loop in a thread of its own, so that any thread can call it."""

import asyncio
import atexit
import gc
import os
from collections.abc import Callable, Coroutine
from functools import partial, wraps
from pathlib import Path
from threading import Lock, Thread
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeVar, overload

from openai.types.chat import ChatCompletionChunk

from givens.library.arguments import Schema
from givens.library.client import AsyncGivens, Messages
from givens.library.replies import AsyncStream, Completion
from givens.library.session import AsyncSession
from givens.library.tasks import closed
from givens.schemas.fields import FieldsOut
from givens.service.turn.output import Marks
from givens.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")


class _Loop:
    """It starts on first use, so that a server may fork before that."""

    def __init__(self) -> None:
        self._lock, self._stop, self.closed = Lock(), asyncio.Event(), False
        self._process: int | None = None

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        with self._lock:
            try:
                self._start()
            except RuntimeError:
                work.close()
                raise
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            # Ctrl-C stops the model's call too.
            future.cancel()

    def close(self, last: Callable[[], Coroutine[Any, Any, None]]) -> None:
        with self._lock:
            process, self._process, self.closed = self._process, None, True
        if process == os.getpid():
            try:
                asyncio.run_coroutine_threadsafe(last(), self._loop).result()
            finally:
                self._loop.call_soon_threadsafe(self._stop.set)
                self._thread.join()
        elif process:
            # Collecting a forked copy would take the parent's sockets out of the selector that the two share.
            gc.freeze()

    def _start(self) -> None:
        if self.closed:
            raise closed()
        if self._process is None:
            self._process, self._loop = os.getpid(), asyncio.new_event_loop()
            self._thread = Thread(target=self._serve, name="givens", daemon=True)
            self._thread.start()
        elif self._process != os.getpid():
            raise RuntimeError("This Givens was used before the process forked. Make a new one.")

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
    branches = _blocking(AsyncSession.branches)
    fix_shape = _blocking(AsyncSession.fix_shape)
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
    """Chunks. Leaving it early, by `close`, `with` or dropping it, cancels the model's call."""

    _twin: AsyncStream

    @property
    def givens(self) -> Marks:
        """What Givens did. Whether it repaired the reply is known once the stream has ended."""
        return self._twin.givens

    def close(self) -> None:
        if not self._loop.closed:
            self._loop.run(self._twin.close())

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
        """Cancels open calls, and waits a few seconds for the analyst to read the last replies."""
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

    def session(self, session_id: str, *, owner: str | None = None, any_owner: bool = False) -> Session:
        """As `AsyncGivens.session` describes it."""
        return Session(self._loop, self._twin.session(session_id, owner=owner, any_owner=any_owner))
