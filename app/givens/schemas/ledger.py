"""A ledger, its items and its drafts."""

from dataclasses import replace
from datetime import date
from typing import Literal, Self, TypeAlias

from pydantic import BaseModel, Field, FiniteFloat, ValidationError, model_validator

from givens.core.checks.check import MAX_CHECKS, Check
from givens.core.gate.policy import DeclaredCheck, Prerequisite
from givens.core.ledger import lifecycle
from givens.core.ledger.items import Goal, Item, Requirement, Role, Shape, Status, ValueType
from givens.core.ledger.session import Session
from givens.core.ledger.state import in_order
from givens.core.text.jsontext import attributes
from givens.schemas.common import Input, Text
from givens.service.sessions.reader import Versioned

ShapeSource: TypeAlias = Literal["person", "profile", "found", "default"]


class NewItem(Input):
    status: Literal["confirmed", "unconfirmed", "assumption"]
    text: Text
    blocking: bool = Field(False, description="Makes an unconfirmed item a declared prerequisite.")
    standing: bool = Field(False, description="It holds for every goal of the session.")
    topic: Text | None = Field(None, description="The kind of request that a prerequisite is for. By default, all.")
    name: Text | None = Field(None, description="Makes a prerequisite a field, whose answer is kept as a value.")
    type: ValueType = "text"
    values: tuple[Text, ...] = Field((), description="The allowed answers.")
    min: int | FiniteFloat | date | None = None
    max: int | FiniteFloat | date | None = None
    optional: bool = Field(False, description="The field is filled in if the user says it, and never asked for.")
    description: Text | None = Field(None, description="What counts as an answer.")
    checks: list[DeclaredCheck] = Field(
        [], max_length=MAX_CHECKS, description="Of a confirmed item. They bind every reply."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.blocking and self.status != "unconfirmed":
            raise ValueError("only an unconfirmed item can block")
        if self.checks and self.status != "confirmed":
            raise ValueError("only a confirmed item has checks")
        if self.topic and not (self.blocking or self.name):
            raise ValueError("only a blocking item has a topic")
        if self.optional and not self.name:
            raise ValueError("only a field, which has a name, can be optional")
        if self.requirement and not (self.blocking or (self.name and self.status == "unconfirmed")):
            raise ValueError("only a blocking item has a name, a type, values or bounds")
        return self

    @property
    def requirement(self) -> Requirement | None:
        given = self.model_dump(include=set(Prerequisite.model_fields) - {"name"}, exclude_defaults=True)
        if not (given or self.name):
            return None
        try:
            return replace(Prerequisite(name="-", question=self.text, **given).requirement, name=self.name or "")
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None

    def entered(self, session: Session, role: Role) -> Item:
        """As the session's next event."""
        place, needs = (session.next_seq, session.ledger.turn.number, session.ledger.goal), self.requirement
        blocking = self.blocking or needs is not None
        item = lifecycle.entered(
            *place, self.status, self.text, blocking=blocking, standing=self.standing, requirement=needs, role=role
        )
        return lifecycle.with_checks(item, tuple(self.checks))


class ItemChange(Input):
    status: Status | None = None
    text: Text | None = None
    blocking: bool | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.status is None and self.text is None and self.blocking is None:
            raise ValueError("give a status, a text or blocking")
        return self


class GoalChange(Input):
    shape: Shape | None = Field(description="Null leaves it to the profile, or to what Givens finds.")


class SourceOut(BaseModel):
    turn: int
    role: str
    quote: str


class ItemOut(BaseModel):
    id: str
    status: Status
    text: str
    question: str | None = Field(description="The question or offer that it answers.")
    source: SourceOut
    blocking: bool
    topic: str | None = Field(description="The kind of request that a prerequisite is for. Null for all.")
    depends_on: list[str]
    replaced_by: str | None
    sorted: bool = Field(description="False for a user's text that the analyst did not sort.")
    kind: str
    goal: str | None = Field(description="Null for what spans all goals.")
    outdated: bool = Field(description="It only repeats a result that has gone stale.")
    removed: str | None = Field(description="The words that were withdrawn, if the rest lives on in `replaced_by`.")
    cause: str | None = Field(description="Why it was withdrawn.")
    name: str | None = Field(None, description="Of a field. The next five are as a prerequisite was declared.")
    type: ValueType | None = None
    values: list[str] = []
    min: int | float | str | None = None
    max: int | float | str | None = None
    optional: bool = False
    checks: list[Check] = Field(description="The tests that code runs on a reply for it.")

    @classmethod
    def of(cls, item: Item) -> Self:
        needs = attributes(item.requirement) if item.requirement else {}
        shown = {
            "text": item.text if item.source.role == "rest" else item.statement,
            "question": item.about,
            "source": attributes(item.source),
            "blocking": item.is_prerequisite,
            "replaced_by": item.replaced_by or item.met_by,
            "sorted": item.kind != "unsorted",
            "name": needs.get("name") or None,
            "topic": needs.get("topic") or None,
        }
        return cls.model_validate(needs | attributes(item) | shown)


class DraftOut(BaseModel):
    id: str
    kind: str
    text: str
    goal: str
    turn: int
    stale: bool
    depends_on: list[str] | None = Field(description="Null for all of its goal's items and earlier drafts.")


class GoalOut(BaseModel):
    id: str
    text: str | None
    current: bool
    shape: Shape
    shape_source: ShapeSource = Field(description="Who set the shape. By `default` it is `dialogue`.")
    items: list[ItemOut] = Field(description="Empty for the current goal, whose items are in the four lists.")


class LedgerOut(BaseModel):
    version: int
    goal: str | None
    shape: Shape = Field(description="Of the current goal.")
    shape_source: ShapeSource
    confirmed: list[ItemOut]
    unconfirmed: list[ItemOut]
    assumptions: list[ItemOut]
    withdrawn: list[ItemOut]
    goals: list[GoalOut]
    drafts: list[DraftOut]

    @classmethod
    def of(cls, found: Versioned) -> Self:
        ledger, profile_shape = found.ledger, found.profile_shape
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
            return GoalOut(
                id=id_,
                text=text,
                current=id_ == ledger.goal,
                shape=ledger.shape(profile_shape, id_),
                shape_source=_shape_source(ledger.goals[id_], profile_shape),
                items=items,
            )

        return cls(
            version=found.version,
            goal=ledger.goal_text(),
            shape=ledger.shape(profile_shape),
            shape_source=_shape_source(ledger.goals[ledger.goal], profile_shape),
            confirmed=current("confirmed"),
            unconfirmed=current("unconfirmed"),
            assumptions=current("assumption"),
            withdrawn=[ItemOut.of(item) for item in ledger.withdrawn()],
            goals=[goal(id_) for id_ in ledger.goals],
            drafts=[DraftOut.model_validate(work, from_attributes=True) for work in ledger.works.values()],
        )


def _shape_source(goal: Goal, profile_shape: Shape | None) -> ShapeSource:
    return "person" if goal.fixed_shape else "profile" if profile_shape else "found" if goal.shape else "default"
