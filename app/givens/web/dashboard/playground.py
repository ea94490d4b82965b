"""The playground's page. Its chats belong to no provider's key, so the key can change while one goes on."""

import secrets
from dataclasses import replace

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from givens.core.chat.messages import Message, text_of
from givens.core.ledger.state import Ledger
from givens.core.text.jsontext import dumps
from givens.service.errors import RefusedError
from givens.service.ids import check_session_id
from givens.service.ports import Caller
from givens.service.records import SessionRow
from givens.service.sessions.editor import Ledgers
from givens.web.dashboard.rendering import link, long_page
from givens.web.dashboard.session_view import session_view
from givens.web.security.access import Known
from givens.web.services import Served

router = APIRouter(default_response_class=HTMLResponse, include_in_schema=False)


@router.get("/playground")
async def playground(request: Request, services: Served, caller: Known, session: str | None = None) -> Response:
    if not session:
        # The address names the session, so that a reload keeps it. It comes to exist with its first message.
        return RedirectResponse(link("/playground", session=f"playground-{secrets.token_hex(6)}"), 303)
    ledgers = services.ledgers
    own = await _row(ledgers, replace(caller, sees_all=False), check_session_id(session))
    row = own or await _row(ledgers, caller, session)
    view = await session_view(ledgers, caller, row) if row else None
    return await long_page(
        request,
        "playground.html",
        view=view,
        session_id=row.id if row else session,
        belongs_to_an_app=row is not own,
        messages=dumps(_exchanges(view.branch) if view else []).decode(),
        settings=services.settings,
    )


async def _row(ledgers: Ledgers, caller: Caller, session_id: str) -> SessionRow | None:
    try:
        return await ledgers.row(caller, session_id)
    except RefusedError as error:
        if error.status != 404:
            raise
        return None


def _exchanges(branch: Ledger) -> list[Message]:
    """The history as a client holds it: up to the last reply."""
    said = (message for step in branch.path.values() for message in step.messages)
    history = [{"role": m["role"], "content": text_of(m)} for m in said if m["role"] in ("user", "assistant")]
    while history and not (history[-1]["role"] == "assistant" and history[-1]["content"]):
        history.pop()
    return history
