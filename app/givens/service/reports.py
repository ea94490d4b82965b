"""What can be asked about many sessions at once."""

from typing import Protocol

from givens.service.ports import Caller, SessionKey
from givens.service.records import SessionRow, Stats


class Reports(Protocol):
    async def row(self, key: SessionKey) -> SessionRow: ...

    async def sessions(self, caller: Caller, after: str | None, limit: int) -> tuple[list[SessionRow], str | None]: ...

    async def stats(self, caller: Caller, since: float | None, until: float | None) -> Stats: ...
