"""A session's decisions and its audit log."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Header, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from givens.formats import sse
from givens.schemas.common import MAX_NUMBER
from givens.schemas.ledger import LedgerOut
from givens.schemas.turns import Events, TurnOut, Turns, event_fields, turn_fields
from givens.service.errors import RefusedError, StoreError, not_found
from givens.service.ports import Caller, SessionKey
from givens.service.sessions.editor import Ledgers
from givens.web.api.common import SessionId, respond
from givens.web.api.streaming import JsonStream
from givens.web.security.access import Known, token_of
from givens.web.services import Served

router = APIRouter(prefix="/api/sessions/{session_id}", tags=["Turns and events"])

_PAGE_TURNS = 250
_PAGE_BYTES = 8_000_000
_POLL_SECONDS = 0.3
_PING_SECONDS = 15

After = Annotated[int, Query(ge=0, description="The `next` of the page before.")]
Node = Annotated[int, Path(ge=0, le=MAX_NUMBER, description="A turn's `node`.", examples=[2])]


_STREAM = "text/event-stream"
_EVENT = {
    "type": "object",
    "required": ["event", "data"],
    "properties": {
        "event": {"enum": ["ledger", "entry", "erased"]},
        "id": {"type": "string"},
        "data": {"type": "string", "contentMediaType": "application/json"},
    },
}


@router.get("/turns", response_model=Turns, summary="Each decision, with the prompt that was sent")
async def read_turns(
    services: Served,
    caller: Known,
    session_id: SessionId,
    after: After = 0,
    limit: Annotated[int | None, Query(ge=1, le=1000, description="By default 250, or fewer past 8 MB.")] = None,
) -> Response:
    most, out = limit or _PAGE_TURNS, JsonStream()
    found, verdicts = await services.ledgers.decisions(caller, session_id, min(after, MAX_NUMBER), most + 1)
    following = None

    def page() -> Iterator[dict[str, Any]]:
        nonlocal following
        last = None
        for count, attempts in enumerate(found):
            if count == most or (limit is None and out.written > _PAGE_BYTES):
                following = last
                return
            yield turn_fields(attempts, verdicts)
            last = attempts[0].node

    return out.respond({"turns": page(), "next": lambda: following})


@router.get("/turns/{node}", response_model=TurnOut, summary="One decision")
async def read_turn(services: Served, caller: Known, session_id: SessionId, node: Node) -> Response:
    return respond(await turn_at(services.ledgers, caller, session_id, node))


@router.put("/turns/{node}/needless", status_code=204, summary="Mark a block as needless")
async def mark_needless(services: Served, caller: Known, session_id: SessionId, node: Node) -> None:
    """The mark only counts in the statistics. To lift the block, withdraw its question."""
    await services.ledgers.mark_needless(caller, session_id, node, True)


@router.delete("/turns/{node}/needless", status_code=204, summary="Take that mark back")
async def unmark_needless(services: Served, caller: Known, session_id: SessionId, node: Node) -> None:
    await services.ledgers.mark_needless(caller, session_id, node, False)


@router.get("/events", response_model=Events, summary="The audit log")
async def read_events(
    services: Served,
    caller: Known,
    session_id: SessionId,
    after: After = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 2000,
) -> Response:
    rest = [entry for entry in await services.ledgers.events(caller, session_id) if entry.seq > after]
    following = rest[limit - 1].seq if len(rest) > limit else None
    return JsonStream().respond({"events": map(event_fields, rest[:limit]), "next": following})


@router.get(
    "/stream",
    response_class=StreamingResponse,
    responses={200: {"content": {_STREAM: {"schema": _EVENT}}}},
    summary="The ledger and the log, as they change",
)
async def stream(
    request: Request,
    services: Served,
    caller: Known,
    session_id: SessionId,
    after: Annotated[int | None, Query(ge=0, description="Begin with the entries after this `seq`.")] = None,
    seconds: Annotated[float, Query(ge=0, le=600, description="How long the stream stays open.")] = 25,
    last_event_id: Annotated[int | None, Header(ge=0, description="As `after`, which it overrides.")] = None,
) -> Response:
    """Server-sent events. `ledger` comes at once and after each change, and its id is the version. Before it comes an
    `entry` for each new event of the log. `erased` is the last. A browser's `EventSource` reconnects by itself."""
    key = await services.ledgers.key(caller, session_id)
    token, after = token_of(request), after if last_event_id is None else last_event_id
    changes = _changes(services.ledgers, caller, key, after, seconds, lambda: not token or services.tokens.holds(token))
    return StreamingResponse(changes, media_type=_STREAM, headers={"x-accel-buffering": "no"})


async def turn_at(ledgers: Ledgers, caller: Caller, session_id: str, node: int) -> TurnOut:
    found, verdicts = await ledgers.decisions(caller, session_id, node - 1, 1)
    for attempts in found:
        if attempts[0].node == node:
            return TurnOut.of(attempts, verdicts)
    raise not_found("turn")


async def _changes(
    ledgers: Ledgers, caller: Caller, key: SessionKey, after: int | None, seconds: float, allowed: Callable[[], bool]
) -> AsyncIterator[bytes]:
    """It asks the database, since the change may be another worker's or another replica's."""
    spoke, shown = time.monotonic(), None
    end = spoke + seconds
    yield b"retry: 1000\n\n"
    try:
        while True:
            now = await ledgers.ledger(caller, key.ref)
            if not allowed():
                return
            if now.version != shown:
                # The log holds prompts, which a token never opens.
                if not caller.is_user and after is not None and after < now.version:
                    log = await ledgers.events(caller, key.ref)
                    for entry in (entry for entry in log if after < entry.seq <= now.version):
                        yield sse.event(event_fields(entry), "entry")
                yield f"id: {now.version}\n".encode() + sse.event(LedgerOut.of(now).model_dump(), "ledger")
                after, shown, spoke = now.version, now.version, time.monotonic()
            elif time.monotonic() > spoke + _PING_SECONDS:
                yield b":\n\n"
                spoke = time.monotonic()
            if time.monotonic() >= end:
                return
            await asyncio.sleep(_POLL_SECONDS)
    except StoreError:
        # The client reconnects, and is then told.
        return
    except RefusedError:
        pass
    yield sse.event({"id": key.id, "ref": key.ref}, "erased")
