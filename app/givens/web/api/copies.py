"""A copy of a session, for a client that has shared it with another."""

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import Field

from givens.schemas.common import Input, example
from givens.schemas.sessions import Created
from givens.web.api.common import SessionId, respond
from givens.web.security.access import Editor
from givens.web.services import Served

router = APIRouter(prefix="/api/sessions/{session_id}", tags=["Sessions"])


class TextMessage(Input):
    role: Literal["user", "assistant"]
    content: str


class CopyRequest(Input):
    model_config = example(
        {"messages": [{"role": "user", "content": "Name a colour."}, {"role": "assistant", "content": "Teal."}]}
    )

    messages: list[TextMessage] = Field([], description="As this client has them. By default, the latest branch.")


@router.post("/copies", response_model=Created, status_code=201, summary="Copy one branch into a new session")
async def copy(services: Served, caller: Editor, session_id: SessionId, body: CopyRequest) -> Response:
    """The copy has the turns that `messages` share with the session, their whole ledger, and every edit. The decisions
    stay with the original, so they count once."""
    messages = [message.model_dump() for message in body.messages]
    key = await services.ledgers.copy(caller, session_id, messages)
    return respond(Created(id=key.id, ref=key.ref), 201)
