"""Shadow turns that were answered both ways."""

from typing import Self

from pydantic import BaseModel, Field

from givens.core.chat.messages import spoken_text, text_of
from givens.core.ledger.events import Reason
from givens.schemas.common import timestamp
from givens.service.ports import SessionKey
from givens.service.records import TurnRecord


class Sample(BaseModel):
    session: str
    ref: str
    number: int
    node: int
    at: str
    reason: Reason
    request: str = Field(description="The user's last message.")
    answer: str = Field(description="What the client got, from its own messages.")
    shadow_answer: str = Field(description="What the model said to the brief.")

    @classmethod
    def of(cls, session: SessionKey, record: TurnRecord) -> Self:
        return cls(
            session=session.id,
            ref=session.ref,
            number=record.number,
            node=record.node,
            at=timestamp(record.at),
            reason=record.decision.reason,
            request=next((text_of(said) for said in reversed(record.received) if said["role"] == "user"), ""),
            answer=spoken_text(record.reply) if record.reply else "",
            shadow_answer=record.shadow_answer or "",
        )


class Samples(BaseModel):
    samples: list[Sample]
