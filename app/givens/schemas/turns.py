"""Decisions, and the audit log."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from givens.core.chat.messages import Message
from givens.core.ledger.events import Action, Entry, Reason
from givens.core.ledger.items import Shape
from givens.core.text.jsontext import attributes
from givens.schemas.common import timestamp
from givens.service.records import Breach, CheckResult, Mode, Outcome, Repair, Tokens, TurnRecord
from givens.service.reports.queries import Ending, Verdicts

MESSAGE_LISTS = ("received", "prompt", "shadow_prompt")


class RequestOut(BaseModel):
    at: str
    mode: Mode
    action: Action
    reason: Reason
    items: list[str] = Field(description="The items behind the decision.")
    questions: list[str]
    shape: Shape | None = Field(description="Of the goal, when this was decided.")
    reminder: str | None = Field(description="The note that followed the user's words.")
    waited: bool = Field(description="It waited for the analyst before it went out.")
    breaches: list[Breach] | None = Field(description="How the reply broke the ledger. Null until it is checked.")
    checks: list[CheckResult] = Field(description="How the delivered reply fares against each live condition.")
    repaired: bool = Field(description="The reply is a second try.")
    repair: Repair | None = Field(description="Both tries, if there was a second.")
    outcome: Outcome
    model: str
    routed_to: str | None
    profile: str | None
    degraded: str | None
    failure: str | None = Field(description="Why the analyst failed.")
    analyst_model: str | None
    tokens: Tokens
    added_ms: float
    received: list[Message] = Field(description="What the client sent.")
    prompt: list[Message] | None = Field(description="What the model saw. Null if it was not called.")
    reply: Message | None
    shadow_prompt: list[Message] | None = Field(description="In shadow mode, what enforce mode would have sent.")
    shadow_answer: str | None = Field(description="For a sample of those, the answer that it gave.")

    @staticmethod
    def values_in(record: TurnRecord) -> dict[str, Any]:
        own = {name: getattr(record, name) for name in RequestOut.model_fields if hasattr(record, name)}
        decision = record.decision
        return own | {
            "at": timestamp(record.at),
            "action": decision.action,
            "reason": decision.reason,
            "items": decision.items,
            "shape": decision.shape,
        }


class TurnOut(RequestOut):
    number: int
    node: int = Field(description="Unique in the session, which `number` is not: branches and tool loops share one.")
    ending: Ending | None = Field(description="If it was blocked, how that ended.")
    needless: bool = Field(description="A person marked its block as needless.")
    earlier: list[RequestOut] = Field(description="Where the request was repeated, the attempts before this one.")

    @classmethod
    def of(cls, attempts: list[TurnRecord], verdicts: Verdicts) -> Self:
        *earlier, last = attempts
        verdict = verdicts.get(last.node)
        return cls(
            **RequestOut.values_in(last),
            number=last.number,
            node=last.node,
            ending=verdict.ending if verdict else None,
            needless=verdict is not None and verdict.needless,
            earlier=[RequestOut(**RequestOut.values_in(record)) for record in earlier],
        )


def _messages_of(record: TurnRecord) -> dict[str, Any]:
    return {name: getattr(record, name) for name in (*MESSAGE_LISTS, "reply")}


def turn_fields(
    attempts: list[TurnRecord],
    verdicts: Verdicts,
    bulk: Callable[[TurnRecord], dict[str, Any]] = _messages_of,
) -> dict[str, Any]:
    """A `TurnOut` for a `JsonStream`. Its messages come from `bulk`, and are not copied."""
    bare = [replace(record, received=[], prompt=None, shadow_prompt=None, reply=None) for record in attempts]
    turn = TurnOut.of(bare, verdicts).model_dump()
    earlier = [shown | bulk(record) for shown, record in zip(turn["earlier"], attempts[:-1], strict=True)]
    return turn | bulk(attempts[-1]) | {"earlier": iter(earlier) if earlier else []}


class Turns(BaseModel):
    turns: list[TurnOut]
    next: int | None = Field(description="Pass it as `after` for the next page.")


class EventOut(BaseModel):
    model_config = ConfigDict(extra="allow")

    seq: int
    node: int | None = Field(description="Null for what holds on every branch, such as a person's edit.")
    type: str


def event_fields(entry: Entry) -> dict[str, Any]:
    """An `EventOut` for a `JsonStream`."""
    return {"seq": entry.seq, "node": entry.node, "type": entry.event.type} | attributes(entry.event)


class Events(BaseModel):
    events: list[EventOut]
    next: int | None = Field(description="Pass it as `after` for the next page.")
