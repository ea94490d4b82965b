"""What people can do with a session over REST."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from givens.core.chat.messages import Message, is_system, without_native
from givens.core.gate.policy import Policy, Prerequisite
from givens.core.ledger import lifecycle
from givens.core.ledger.events import ClockSet, Edited, Inserted, RestartAsked, ShapeFixed
from givens.core.ledger.items import ANSWER_MARK, Item, Requirement, Role, Shape, item_id
from givens.core.ledger.session import Session
from givens.core.ledger.state import Ledger
from givens.core.prompt import brief, proxy_replies
from givens.core.prompt.changes import as_corrected
from givens.service.errors import RefusedError, not_found
from givens.service.ports import UNCLAIMED, Answerer, Call, Caller, SessionKey, Store
from givens.service.records import SessionRow, TurnRecord
from givens.service.reports.queries import Reports
from givens.service.sessions import permissions
from givens.service.sessions.lookup import new_session_id
from givens.service.sessions.reader import SessionReader, Versioned
from givens.service.sessions.verify import Verification, compare
from givens.service.sessions.writer import Writer


class Ledgers(SessionReader):
    def __init__(
        self,
        store: Store,
        reports: Reports,
        writer: Writer,
        answerer: Answerer,
        window: Callable[[str], int | None],
        policies: Mapping[str | None, Policy],
    ) -> None:
        super().__init__(store, reports, policies)
        self._writer, self._answerer, self._window = writer, answerer, window

    async def create(self, caller: Caller, session_id: str, clock: ClockSet | None = None) -> SessionRow:
        async def apply(session: Session) -> None:
            if clock and clock != session.ledger.clock:
                session.record(clock)

        key = await self._only(caller, session_id) or await self._new(caller, session_id)
        if clock:
            await self._writer.change(key, apply)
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
        self, caller: Caller, session_id: str, entered: Callable[[Session, Role], Item], version: int | None
    ) -> tuple[int, Item]:
        async def apply(session: Session) -> None:
            item = entered(session, "user" if caller.is_user else "rest")
            if caller.is_user and (item.status != "confirmed" or item.checks):
                raise permissions.refusal()
            _expect(session, version)
            if item.requirement and item.requirement.name in _declared(session.ledger):
                raise _taken(item.requirement.name)
            session.record(Inserted(item))

        session = await self._writer.change(await self.key(caller, session_id), apply)
        return session.version, session.ledger.items[item_id(session.version)]

    async def declare(self, caller: Caller, session_id: str, fields: Sequence[Prerequisite]) -> None:
        """All or none. One that is there already, in the same terms, keeps its value."""

        async def apply(session: Session) -> None:
            known, turn = _declared(session.ledger), session.ledger.turn.number
            for field in fields:
                if field.name not in known:
                    item = lifecycle.prerequisite(
                        session.next_seq, turn, "rest", field.question, None, field.requirement
                    )
                    session.record(Inserted(item))
                elif known[field.name] != field.requirement:
                    raise _taken(field.name)

        await self._writer.change(await self._only(caller, session_id) or await self._new(caller, session_id), apply)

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
            if caller.is_user and not permissions.may_edit(session.ledger, item, change):
                raise permissions.refusal()
            if item.requirement and (change.status or item.status) == "confirmed":
                _check_answer(item, item.requirement, change.text)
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

    async def verify(self, caller: Caller, session_id: str, runs: int, model: str | None) -> Verification:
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
        return compare(answers)

    async def _new(self, caller: Caller, session_id: str) -> SessionKey:
        return await self._store.open(replace(caller, owner=UNCLAIMED) if caller.sees_all else caller, session_id)

    async def _brief(self, key: SessionKey, *, unanswered: bool = False) -> tuple[list[Message], TurnRecord | None]:
        ledger = (await self._store.load(key)).ledger
        last = next(iter(await self._store.turns(key, last_only=True)), None)
        room, shape = self._window(last.model) if last else None, self._policy(last.profile if last else None).shape
        messages = brief.preview(ledger, room, shape, unanswered=unanswered)
        return [*filter(is_system, last.received if last else ()), *map(without_native, messages)], last


def _expect(session: Session, version: int | None) -> None:
    if version is not None and version != session.version:
        raise RefusedError(412, "stale_version", f"The ledger has changed: its version is now {session.version}.")


def _declared(ledger: Ledger) -> dict[str, Requirement]:
    return {item.requirement.name: item.requirement for item in ledger.fields() if item.requirement}


def _taken(name: str) -> RefusedError:
    return RefusedError(409, "name_taken", f"This session has another field named {name}.", "name")


def _check_answer(item: Item, needs: Requirement, text: str | None) -> None:
    if text is None and needs.name and item.kind == "question":
        raise RefusedError(422, "invalid_value", "A field is answered with its value as `text`.", "text")
    if text and (misfit := needs.misfit(text.removeprefix(f"{item.about}{ANSWER_MARK}"))):
        kinds = {"integer": "a whole number", "boolean": "true or false", "date": "a date such as 2030-01-31"}
        reasons = {
            "type": kinds.get(needs.type, f"a {needs.type}"),
            "values": f"one of {', '.join(needs.values)}",
            "min": f"at least {needs.min}",
            "max": f"at most {needs.max}",
        }
        raise RefusedError(422, "invalid_value", f"The answer must be {reasons[misfit]}.", "text")
