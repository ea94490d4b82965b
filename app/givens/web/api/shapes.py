"""What the REST interface takes and returns."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from fastapi import Depends, Path, Response
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from givens.core.events import Action, Reason
from givens.core.items import Draft, Item, Status
from givens.core.jsontext import dumps
from givens.core.ledger import Ledger, in_order
from givens.core.messages import Message
from givens.service.records import Mode, Outcome, SessionRow, Tokens, TurnRecord
from givens.web.envelope import check_session_id

MAX_TEXT_LENGTH = 100_000


async def _session_id(session_id: Annotated[str, Path(description="As in `X-Session-Id`.")]) -> str:
    return check_session_id(session_id)


SessionId = Annotated[str, Depends(_session_id)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT_LENGTH)]


def respond(shape: BaseModel, status: int = 200, version: int | None = None) -> Response:
    """pydantic's own encoder refuses the lone surrogates that a conversation can hold."""
    headers = None if version is None else {"etag": f'"{version}"'}
    return Response(dumps(shape.model_dump()), status, headers, "application/json")


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


class _Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NewItem(_Input):
    status: Literal["confirmed", "unconfirmed", "assumption"]
    text: Text
    blocking: bool = Field(False, description="Makes an unconfirmed item a declared prerequisite.")
    standing: bool = Field(False, description="It holds for every goal of the session.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.blocking and self.status != "unconfirmed":
            raise ValueError("only an unconfirmed item can block")
        return self


class ItemChange(_Input):
    status: Status | None = None
    text: Text | None = None
    blocking: bool | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.status is None and self.text is None and self.blocking is None:
            raise ValueError("give a status, a text or blocking")
        return self


class VerifyRequest(_Input):
    runs: int = Field(3, ge=2, le=10)
    model: Text | None = Field(None, description="By default, the model of the last turn.")


class SourceOut(BaseModel):
    turn: int
    role: str
    quote: str


class ItemOut(BaseModel):
    id: str
    status: Status
    text: str
    source: SourceOut
    blocking: bool
    depends_on: list[str]
    replaced_by: str | None
    sorted: bool = Field(description="False for a user's text that the analyst did not sort.")
    kind: str
    goal: str | None = Field(description="Null for what spans all goals.")
    outdated: bool = Field(description="It only repeats a result that has gone stale.")
    removed: str | None = Field(description="The words that were withdrawn, if the rest lives on in `replaced_by`.")
    cause: str | None = Field(description="Why it was withdrawn.")

    @classmethod
    def of(cls, item: Item) -> Self:
        return cls(
            id=item.id,
            status=item.status,
            text=item.statement,
            source=SourceOut(turn=item.source.turn, role=item.source.role, quote=item.source.quote),
            blocking=item.is_prerequisite,
            depends_on=list(item.depends_on),
            replaced_by=item.replaced_by or item.met_by,
            sorted=item.kind != "unsorted",
            kind=item.kind,
            goal=item.goal,
            outdated=item.outdated,
            removed=item.removed,
            cause=item.cause,
        )


class DraftOut(BaseModel):
    id: str
    kind: str
    text: str
    goal: str
    turn: int
    stale: bool
    depends_on: list[str] | None = Field(description="Null for all of its goal's items and earlier drafts.")

    @classmethod
    def of(cls, draft: Draft) -> Self:
        return cls.model_validate(draft, from_attributes=True)


class GoalOut(BaseModel):
    id: str
    text: str | None
    current: bool
    items: list[ItemOut] = Field(description="Empty for the current goal, whose items are in the four lists.")


class LedgerOut(BaseModel):
    version: int
    goal: str | None
    confirmed: list[ItemOut]
    unconfirmed: list[ItemOut]
    assumptions: list[ItemOut]
    withdrawn: list[ItemOut]
    goals: list[GoalOut]
    drafts: list[DraftOut]

    @classmethod
    def of(cls, version: int, ledger: Ledger) -> Self:
        # A user's own words stay in view even once a later answer has settled them.
        shown = in_order([item for item in ledger.items.values() if item.live or item.is_stated])
        by_goal: dict[str | None, list[ItemOut]] = {}
        for item in shown:
            by_goal.setdefault(None if item.goal == ledger.goal else item.goal, []).append(ItemOut.of(item))

        def current(status: Status) -> list[ItemOut]:
            return [item for item in by_goal.get(None, ()) if item.status == status]

        def goal(id_: str) -> GoalOut:
            items = by_goal.get(id_, [])
            text = ledger.goal_text() if id_ == ledger.goal else next((item.text for item in items), None)
            return GoalOut(id=id_, text=text, current=id_ == ledger.goal, items=items)

        return cls(
            version=version,
            goal=ledger.goal_text(),
            confirmed=current("confirmed"),
            unconfirmed=current("unconfirmed"),
            assumptions=current("assumption"),
            withdrawn=[ItemOut.of(item) for item in ledger.withdrawn()],
            goals=[goal(id_) for id_ in ledger.goals],
            drafts=[DraftOut.of(draft) for draft in ledger.drafts.values()],
        )


class SessionOut(BaseModel):
    id: str
    title: str
    created_at: str
    updated_at: str
    turns: int
    blocks: int
    restarts: int
    degraded: int

    @classmethod
    def of(cls, row: SessionRow) -> Self:
        times = {"created_at": timestamp(row.created_at), "updated_at": timestamp(row.updated_at)}
        return cls.model_validate(asdict(row) | times)


class SessionPage(BaseModel):
    sessions: list[SessionOut]
    next: str | None = Field(description="Pass it as `after` for the next page.")


class RequestOut(BaseModel):
    at: str
    mode: Mode
    action: Action
    reason: Reason
    items: list[str] = Field(description="The items behind the decision.")
    questions: list[str]
    outcome: Outcome
    model: str
    routed_to: str | None
    profile: str | None
    degraded: str | None
    tokens: Tokens
    added_ms: float
    received: list[Message] = Field(description="What the client sent.")
    prompt: list[Message] | None = Field(description="What the model saw. Null if it was not called.")
    reply: Message | None
    shadow_prompt: list[Message] | None = Field(description="In shadow mode, what enforce mode would have sent.")
    shadow_answer: str | None = Field(description="For a sample of those, the answer that it gave.")

    @staticmethod
    def fields_of(record: TurnRecord) -> dict[str, Any]:
        own = {name: getattr(record, name) for name in RequestOut.model_fields if hasattr(record, name)}
        decision = record.decision
        return own | {
            "at": timestamp(record.at),
            "action": decision.action,
            "reason": decision.reason,
            "items": decision.items,
        }


class TurnOut(RequestOut):
    number: int
    node: int
    earlier: list[RequestOut] = Field(description="Where the request was repeated, the attempts before this one.")


class Turns(BaseModel):
    turns: list[TurnOut]

    @classmethod
    def of(cls, records: list[TurnRecord]) -> Self:
        by_node: dict[int, list[TurnRecord]] = {}
        for record in records:
            by_node.setdefault(record.node, []).append(record)
        turns = []
        for *earlier, last in by_node.values():
            attempts = [RequestOut(**RequestOut.fields_of(record)) for record in earlier]
            turns.append(TurnOut(**RequestOut.fields_of(last), number=last.number, node=last.node, earlier=attempts))
        return cls(turns=turns)


class EventOut(BaseModel):
    model_config = ConfigDict(extra="allow")

    seq: int
    node: int | None
    type: str


class Events(BaseModel):
    events: list[EventOut]


class BriefOut(BaseModel):
    messages: list[Message]


class Recap(BaseModel):
    recap: str


class Created(BaseModel):
    id: str


class Restarting(BaseModel):
    version: int


class Verification(BaseModel):
    answers: list[str]
    agree: bool = Field(description="All end in the same number, or else in the same line.")
    agreement: float = Field(description="The share that end as the commonest does.")
    ending: str
    similarity: float = Field(description="The mean overlap in wording between two answers, from 0 to 1.")
