"""What people can do with a session over REST."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from givens.core.chat.messages import Message, is_system, without_native
from givens.core.checks.check import Check
from givens.core.ledger import lifecycle
from givens.core.ledger.events import Edited, Inserted, RestartAsked, ShapeFixed
from givens.core.ledger.ids import item_id
from givens.core.ledger.items import Item, Shape, Status
from givens.core.ledger.session import Session
from givens.core.prompt import brief, proxy_replies
from givens.core.prompt.changes import as_corrected
from givens.service.errors import RefusedError, not_found
from givens.service.ports import UNCLAIMED, Answerer, Call, Caller, SessionKey, Store
from givens.service.records import SessionRow, TurnRecord
from givens.service.reports.queries import Reports
from givens.service.sessions.lookup import new_session_id
from givens.service.sessions.reader import SessionReader, Versioned
from givens.service.sessions.verify import Agreement, compare
from givens.service.sessions.writer import Writer


class Ledgers(SessionReader):
    def __init__(
        self,
        store: Store,
        reports: Reports,
        writer: Writer,
        answerer: Answerer,
        window: Callable[[str], int | None],
        shapes: Mapping[str | None, Shape | None],
    ) -> None:
        super().__init__(store, reports, shapes)
        self._writer, self._answerer, self._window = writer, answerer, window

    async def create(self, caller: Caller, session_id: str) -> SessionRow:
        key = await self._only(caller, session_id) or await self._new(caller, session_id)
        return await self.reports.row(key)

    async def erase(self, caller: Caller, session_id: str, *, branches: bool = False) -> list[SessionKey]:
        """Returns the branches that are left, and still hold its words."""
        key = await self.key(caller, session_id)
        left = await self._store.branches(caller, key)
        # The session itself goes last, so that a call which fails can be repeated.
        while branches and left:
            await self._store.erase(left.pop())
        await self._store.erase(key)
        return left

    async def mark_needless(self, caller: Caller, session_id: str, node: int, needless: bool) -> None:
        if not await self.reports.mark_needless(await self.key(caller, session_id), node, needless):
            raise not_found("block")

    async def recap(self, caller: Caller, session_id: str) -> str:
        return proxy_replies.recap_text((await self.ledger(caller, session_id)).ledger)

    async def brief(self, caller: Caller, session_id: str) -> list[Message]:
        messages, _ = await self._brief(await self.key(caller, session_id))
        return messages

    async def add(
        self,
        caller: Caller,
        session_id: str,
        status: Status,
        text: str,
        *,
        blocking: bool,
        standing: bool,
        version: int | None,
        topic: str = "",
        checks: Sequence[Check] = (),
    ) -> tuple[int, Item]:
        async def apply(session: Session) -> None:
            _expect(session, version)
            seq, ledger = session.next_seq, session.ledger
            item = lifecycle.entered(
                seq, ledger.turn.number, ledger.goal, status, text, blocking=blocking, standing=standing, topic=topic
            )
            session.record(Inserted(lifecycle.with_checks(item, tuple(checks))))

        session = await self._writer.change(await self.key(caller, session_id), apply)
        return session.version, session.ledger.items[item_id(session.version)]

    async def edit(self, caller: Caller, session_id: str, change: Edited, version: int | None) -> tuple[int, Item]:
        async def apply(session: Session) -> None:
            _expect(session, version)
            item = session.ledger.items.get(change.item)
            if item is None:
                raise not_found("item")
            if change.blocking and (change.status or item.status) != "unconfirmed":
                raise RefusedError(422, "invalid_value", "Only an unconfirmed item can block.", "blocking")
            if change.text and (change.status or item.status) == "withdrawn":
                raise RefusedError(422, "invalid_value", "A withdrawn item cannot be reworded.", "text")
            session.record(change)

        session = await self._writer.change(await self.key(caller, session_id), apply)
        return session.version, session.ledger.items[change.item]

    async def fix_shape(
        self, caller: Caller, session_id: str, goal: str | None, shape: Shape | None, version: int | None
    ) -> Versioned:
        """With no `goal`, of the current one. With no `shape`, it is left to Givens again."""

        async def apply(session: Session) -> None:
            _expect(session, version)
            known = session.ledger.goals.get(goal or session.ledger.goal)
            if known is None:
                raise not_found("goal")
            if known.fixed_shape != shape:
                session.record(ShapeFixed(known.id, shape))

        key = await self.key(caller, session_id)
        session = await self._writer.change(key, apply)
        return Versioned(session.version, session.ledger, await self._profile_shape(key))

    async def restart(self, caller: Caller, session_id: str) -> int:
        async def apply(session: Session) -> None:
            session.record(RestartAsked())

        return (await self._writer.change(await self.key(caller, session_id), apply)).version

    async def branch(self, caller: Caller, session_id: str) -> SessionKey:
        source = await self.key(caller, session_id)
        ledger = (await self._store.load(source)).ledger
        said = (item for item in ledger.current() if item.status == "confirmed" and item.kind != "remark")
        confirmed = as_corrected(ledger, said)

        async def apply(session: Session) -> None:
            for item in confirmed:
                session.record(Inserted(lifecycle.inherited(session.next_seq, session.ledger.goal, item)))

        key = await self._new(caller, new_session_id())
        await self._store.set_origin(key, source)
        await self._writer.change(key, apply)
        return key

    async def verify(
        self, caller: Caller, session_id: str, runs: int, model: str | None
    ) -> tuple[list[str], Agreement]:
        key = await self.key(caller, session_id)
        messages, last = await self._brief(key, unanswered=True)
        if not (await self._store.load(key)).ledger.current():
            raise RefusedError(422, "empty_brief", "This session's ledger is empty, so there is nothing to run.")
        model = model or (last.model if last else None)
        if model is None:
            raise RefusedError(422, "model_required", "This session has no turns yet, so name a model.", "model")
        # At the client's own temperature, which may be 0, the runs would agree whatever the brief said.
        options = {
            name: value for name, value in (last.options if last else {}).items() if name not in ("temperature", "seed")
        }
        call = Call(key.id, model, caller.provider_key)
        answers = await asyncio.gather(
            *(self._answerer.answer(messages, options | {"temperature": 1}, call) for _ in range(runs))
        )
        return answers, compare(answers)

    async def _new(self, caller: Caller, session_id: str) -> SessionKey:
        return await self._store.open(replace(caller, owner=UNCLAIMED) if caller.sees_all else caller, session_id)

    async def _brief(self, key: SessionKey, *, unanswered: bool = False) -> tuple[list[Message], TurnRecord | None]:
        ledger = (await self._store.load(key)).ledger
        last = next(iter(await self._store.turns(key, last_only=True)), None)
        room, shape = self._window(last.model) if last else None, self._shapes.get(last.profile if last else None)
        messages = brief.preview(ledger, room, shape, unanswered=unanswered)
        return [*filter(is_system, last.received if last else ()), *map(without_native, messages)], last


def _expect(session: Session, version: int | None) -> None:
    if version is not None and version != session.version:
        raise RefusedError(412, "stale_version", f"The ledger has changed: its version is now {session.version}.")
