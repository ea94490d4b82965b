"""Sessions, and the results of what is done to one as a whole."""

from dataclasses import asdict
from datetime import date
from typing import Literal, Self

from pydantic import BaseModel, Field

from givens.core.chat.messages import Message
from givens.core.gate.policy import TimeZone
from givens.schemas.common import Input, Text, timestamp
from givens.service.ports import SessionKey
from givens.service.records import SessionRow
from givens.service.tokens import TokenRole


class SessionOut(BaseModel):
    id: str
    ref: str = Field(description="Names this session alone, and works wherever an id does.")
    title: str
    created_at: str
    updated_at: str
    turns: int
    blocks: int
    restarts: int
    reminders: int
    degraded: int

    @classmethod
    def of(cls, row: SessionRow) -> Self:
        times = {"created_at": timestamp(row.created_at), "updated_at": timestamp(row.updated_at)}
        return cls.model_validate(asdict(row) | times)


class SessionPage(BaseModel):
    sessions: list[SessionOut]
    next: str | None = Field(description="Pass it as `after` for the next page.")

    @classmethod
    def of(cls, rows: list[SessionRow], following: str | None) -> Self:
        return cls(sessions=list(map(SessionOut.of, rows)), next=following)


class SessionSettings(BaseModel):
    timezone: TimeZone | None = Field(None, description="For a date such as “tomorrow”. By default, the policy's.")
    today: date | None = Field(None, description="By default, the day on which each message is read.")


class TokenRequest(Input):
    role: TokenRole = "read"
    seconds: int = Field(900, ge=1, le=86_400)


class TokenOut(BaseModel):
    token: str = Field(description="Send it as a bearer, or to `stream` as `?token=`. It is not shown again.")
    expires: str


class VerifyRequest(Input):
    runs: int = Field(3, ge=2, le=10)
    model: Text | None = Field(None, description="By default, the model of the last turn.")


class BriefOut(BaseModel):
    messages: list[Message]


class Recap(BaseModel):
    recap: str


class Created(BaseModel):
    id: str
    ref: str


class Branches(BaseModel):
    branches: list[Created] = Field(description="They hold words of the session, until they are erased themselves.")

    @classmethod
    def of(cls, keys: list[SessionKey]) -> Self:
        return cls(branches=[Created(id=key.id, ref=key.ref) for key in keys])


class Restarting(BaseModel):
    version: int


class EvalTask(BaseModel):
    id: str
    kind: Literal["math", "text"]
    question: str = Field(description="The whole task in one message.")
    shards: list[str] = Field(description="What the user said under the current goal, as far as it still holds.")
    system: str | None
    answer: str
