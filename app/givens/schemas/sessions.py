"""Sessions, and the results of what is done to one as a whole."""

from dataclasses import asdict
from datetime import date
from typing import Literal, Self

from pydantic import BaseModel, Field, RootModel

from givens.core.chat.messages import Message
from givens.core.gate.policy import TimeZone
from givens.schemas import examples
from givens.schemas.common import Input, Text, example, timestamp
from givens.service.cost.bill import Bill
from givens.service.ports import SessionKey
from givens.service.records import SessionRow
from givens.service.tokens import TokenRole


class SessionOut(BaseModel):
    model_config = example(examples.SESSION)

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
    model_config = example(examples.SESSION_PAGE)

    sessions: list[SessionOut]
    next: str | None = Field(description="Pass it as `after` for the next page.")


class SessionSettings(BaseModel):
    model_config = example({"timezone": "Europe/Oslo"})

    timezone: TimeZone | None = Field(None, description="For a date such as “tomorrow”. By default, the policy's.")
    today: date | None = Field(None, description="By default, the day on which each message is read.")


class TokenRequest(Input):
    model_config = example({"role": "read", "seconds": 900})

    role: TokenRole = "read"
    seconds: int = Field(900, ge=1, le=86_400)


class TokenOut(BaseModel):
    model_config = example({"token": "givens-token-0123", "expires": "2026-03-02T09:45:00.000+00:00"})

    token: str = Field(description="Send it as a bearer, or to `stream` as `?token=`. It is not shown again.")
    expires: str


class VerifyRequest(Input):
    model_config = example(examples.VERIFY)

    runs: int = Field(3, ge=2, le=10)
    model: Text | None = Field(None, description="By default, the model of the last turn.")


class BriefOut(BaseModel):
    model_config = example(examples.BRIEF)

    messages: list[Message]


class Recap(BaseModel):
    model_config = example(examples.RECAP)

    recap: str


class BillOut(RootModel[Bill]):
    model_config = example(examples.BILL)


class Created(BaseModel):
    model_config = example(examples.CREATED)

    id: str
    ref: str


class Branches(BaseModel):
    model_config = example({"branches": [examples.CREATED]})

    branches: list[Created] = Field(description="They hold words of the session, until they are erased themselves.")

    @classmethod
    def of(cls, keys: list[SessionKey]) -> Self:
        return cls(branches=[Created(id=key.id, ref=key.ref) for key in keys])


class Restarting(BaseModel):
    model_config = example(examples.RESTARTING)

    version: int


class Verification(BaseModel):
    model_config = example(examples.VERIFICATION)

    answers: list[str]
    agree: bool = Field(description="All end in the same number, or else in the same line.")
    agreement: float = Field(description="The share that end as the commonest does.")
    ending: str
    similarity: float = Field(description="The mean overlap in wording between two answers, from 0 to 1.")


class EvalTask(BaseModel):
    model_config = example(examples.TASK)

    id: str
    kind: Literal["math", "text"]
    question: str = Field(description="The whole task in one message.")
    shards: list[str] = Field(description="What the user said under the current goal, as far as it still holds.")
    system: str | None
    answer: str
