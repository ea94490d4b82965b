"""All that the pages show of one session."""

import asyncio
from dataclasses import dataclass

from givens.core.chat.messages import Message
from givens.core.ledger.fields import Fields, fields_of
from givens.core.ledger.state import Ledger
from givens.schemas.ledger import LedgerOut
from givens.service.ports import Caller
from givens.service.records import SessionRow, TurnRecord
from givens.service.reports.queries import Verdicts
from givens.service.sessions.editor import Ledgers
from givens.web.dashboard.transcript import Step, Window, transcript, window


@dataclass(frozen=True, slots=True)
class SessionView:
    row: SessionRow
    turn: int | None
    """The turn whose ledger is shown. None for the present."""
    branch: Ledger
    """As it stands now."""
    past: Ledger
    """As it stood after `turn`."""
    ledger: LedgerOut
    fields: Fields
    window: Window
    steps: list[Step]
    verdicts: Verdicts
    elsewhere: list[TurnRecord]
    """The decisions on other branches."""
    last: TurnRecord | None
    brief: list[Message]


async def session_view(
    ledgers: Ledgers, caller: Caller, row: SessionRow, turn: int | None = None, until: int | None = None
) -> SessionView:
    """`until` is the last node of the part of the conversation to show."""
    now = await ledgers.ledger(caller, row.ref)
    turn = None if turn is None or turn >= now.ledger.turn.number else turn
    then = now if turn is None else await ledgers.ledger(caller, row.ref, turn)
    found, verdicts = await ledgers.decisions(caller, row.ref, messages=False)
    decisions, shown = await asyncio.to_thread(list, found), window(now.ledger, turn, until)
    attempts = {tried[0].node: tried for tried in decisions}
    return SessionView(
        row=row,
        turn=turn,
        branch=now.ledger,
        past=then.ledger,
        ledger=await asyncio.to_thread(LedgerOut.of, then),
        fields=fields_of(then.ledger),
        window=shown,
        steps=await asyncio.to_thread(transcript, now.ledger, then.ledger, attempts, shown.nodes),
        verdicts=verdicts,
        elsewhere=[tried[-1] for node, tried in attempts.items() if node not in now.ledger.path],
        last=decisions[-1][-1] if decisions else None,
        brief=await ledgers.brief(caller, row.ref) if turn is None and now.ledger.current() else [],
    )
