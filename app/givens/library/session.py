"""The REST calls on one session, as methods. Each raises RefusedError where the route gives an error."""

from collections.abc import Awaitable, Callable
from datetime import date
from typing import Any, Literal, overload

from pydantic import BaseModel

from givens.bootstrap import Services
from givens.core.chat.messages import Message
from givens.core.ledger.events import ClockSet, Edited
from givens.core.ledger.items import Shape, Status
from givens.core.text.jsontext import dumps, loads
from givens.library.arguments import Schema, checked
from givens.schemas.common import timestamp
from givens.schemas.exports import Export, read_export
from givens.schemas.fields import FieldsOut, fields_in
from givens.schemas.ledger import GoalChange, ItemChange, ItemOut, LedgerOut, NewItem
from givens.schemas.sessions import (
    Branches,
    Created,
    SessionOut,
    SessionSettings,
    TokenOut,
    TokenRequest,
    VerifyRequest,
)
from givens.schemas.turns import EventOut, TurnOut, event_fields
from givens.service.cost.bill import Bill
from givens.service.ports import Caller
from givens.service.sessions.editor import Ledgers
from givens.service.sessions.verify import Verification
from givens.service.tokens import TokenRole


class AsyncSession:
    def __init__(self, services: Callable[[], Awaitable[Services]], caller: Caller, session_id: str) -> None:
        self._services, self._caller, self.id = services, caller, session_id

    async def create(self, *, timezone: str | None = None, today: date | None = None) -> SessionOut:
        """Ahead of its first message. The arguments say what "tomorrow" is counted from."""
        given = checked(SessionSettings, timezone=timezone, today=today)
        clock = ClockSet(given.timezone, given.today) if timezone or today else None
        return SessionOut.of(await (await self._ledgers()).create(self._caller, self.id, clock))

    async def read(self) -> SessionOut:
        return SessionOut.of(await (await self._ledgers()).row(self._caller, self.id))

    async def erase(self, *, branches: bool = False) -> Branches:
        """Returns its branches, which hold words of it, unless they are erased too."""
        return Branches.of(await (await self._ledgers()).erase(self._caller, self.id, branches=branches))

    async def export(self) -> Export:
        return Export.of(await read_export(await self._ledgers(), self._caller, self.id))

    async def ledger(self, turn: int | None = None) -> LedgerOut:
        """Now, or at the end of an earlier turn."""
        return LedgerOut.of(await (await self._ledgers()).ledger(self._caller, self.id, turn))

    async def add(
        self,
        /,
        text: str,
        status: Literal["confirmed", "unconfirmed", "assumption"] = "confirmed",
        *,
        version: int | None = None,
        **fields: Any,
    ) -> ItemOut:
        """`fields` are those of `POST …/items`, such as `blocking`. With a `version`, only if the ledger has it."""
        new = checked(NewItem, text=text, status=status, **fields)
        return ItemOut.of((await (await self._ledgers()).add(self._caller, self.id, new.entered, version))[1])

    async def edit(
        self,
        item: str,
        *,
        status: Status | None = None,
        text: str | None = None,
        blocking: bool | None = None,
        version: int | None = None,
    ) -> ItemOut:
        """To answer a question, confirm it with the answer as `text`."""
        change = checked(ItemChange, status=status, text=text, blocking=blocking)
        edit = Edited(item, change.status, change.text, change.blocking)
        return ItemOut.of((await (await self._ledgers()).edit(self._caller, self.id, edit, version))[1])

    async def fix_shape(self, shape: Shape | None, goal: str | None = None, *, version: int | None = None) -> LedgerOut:
        """Of the current goal, unless another is named. None leaves it to Givens again."""
        shape = checked(GoalChange, shape=shape).shape
        return LedgerOut.of(await (await self._ledgers()).fix_shape(self._caller, self.id, goal, shape, version))

    async def declare(self, fields: type[BaseModel] | dict[str, Any]) -> None:
        """From a pydantic model or a JSON Schema. Each field's description is its question."""
        schema = fields if isinstance(fields, dict) else fields.model_json_schema()
        await (await self._ledgers()).declare(self._caller, self.id, fields_in(schema))

    @overload
    async def fields(self, model: None = None) -> FieldsOut: ...

    @overload
    async def fields(self, model: type[Schema]) -> Schema | None: ...

    async def fields(self, model: type[Schema] | None = None) -> FieldsOut | Schema | None:
        """With a `model`, an instance of it, or None while one of its required fields is missing."""
        found = FieldsOut.of(*await (await self._ledgers()).fields(self._caller, self.id))
        if model is None:
            return found
        schema = model.model_json_schema()
        declared = fields_in(schema)
        if any(not field.optional and field.name not in found.values for field in declared):
            return None
        names = (field.name for field in declared if field.name in (*found.values, *schema.get("required", ())))
        return model.model_validate_json(dumps({name: found.values.get(name) for name in names}))

    async def token(self, role: TokenRole = "read", seconds: int = 900) -> TokenOut:
        """For a browser, at a proxy on the same database."""
        asked, services = checked(TokenRequest, role=role, seconds=seconds), await self._services()
        key = await services.ledgers.key(self._caller, self.id)
        token, expires = await services.tokens.issue(key, self._caller, asked.role, asked.seconds)
        return TokenOut(token=token, expires=timestamp(expires))

    async def brief(self) -> list[Message]:
        """What a restart would send now."""
        return await (await self._ledgers()).brief(self._caller, self.id)

    async def recap(self) -> str:
        return await (await self._ledgers()).recap(self._caller, self.id)

    async def turns(self) -> list[TurnOut]:
        found, verdicts = await (await self._ledgers()).decisions(self._caller, self.id)
        return [TurnOut.of(attempts, verdicts) for attempts in found]

    async def events(self) -> list[EventOut]:
        log = await (await self._ledgers()).events(self._caller, self.id)
        return [EventOut(**loads(dumps(event_fields(entry)))) for entry in log]

    async def bill(self) -> Bill:
        return await (await self._ledgers()).bill(self._caller, self.id)

    async def restart(self) -> int:
        """Make the next turn a restart. Returns the ledger's version."""
        return await (await self._ledgers()).restart(self._caller, self.id)

    async def branch(self) -> Created:
        """A new session that inherits only what is confirmed."""
        key = await (await self._ledgers()).branch(self._caller, self.id)
        return Created(id=key.id, ref=key.ref)

    async def branches(self) -> Branches:
        return Branches.of(await (await self._ledgers()).branches(self._caller, self.id))

    async def verify(self, runs: int = 3, model: str | None = None) -> Verification:
        """Run the brief afresh, and compare the answers."""
        asked = checked(VerifyRequest, runs=runs, model=model)
        return await (await self._ledgers()).verify(self._caller, self.id, asked.runs, asked.model)

    async def _ledgers(self) -> Ledgers:
        return (await self._services()).ledgers
