"""What an operator can set about decisions. A profile is a policy with a name."""

from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeAlias
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    NonNegativeInt,
    PositiveInt,
    create_model,
    field_validator,
    model_validator,
)

from givens.core.checks.check import Check, parse_check
from givens.core.gate.triggers import TRIGGERS
from givens.core.ledger.events import Reason
from givens.core.ledger.items import SHAPES, Requirement, Shape, ValueType

ToolPolicy: TypeAlias = Literal["off", "read", "check", "strict"]
Opening: TypeAlias = Annotated[str, Field(min_length=1)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Prerequisite(_Section):
    name: str = Field(min_length=1)
    """Unique in the policy."""
    question: str = Field(min_length=1)
    """As the user is asked."""
    description: str = ""
    """What counts as an answer."""
    type: ValueType = "text"
    """An answer of another type leaves it open."""
    values: tuple[str, ...] = ()
    """The allowed answers."""
    topic: str = ""
    """The kind of request that it is for. Empty for all."""
    min: int | FiniteFloat | date | None = None
    """The least number, or the earliest date."""
    max: int | FiniteFloat | date | None = None
    """The greatest, or the latest."""
    optional: bool = False
    """It is filled in if the user says it, and never asked for."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        kinds: tuple[Any, ...] = {"integer": (int, float), "number": (int, float), "date": (date,)}.get(self.type, ())
        bounds: list[Any] = [bound for bound in (self.min, self.max) if bound is not None]
        if not all(isinstance(bound, kinds) for bound in bounds):
            raise ValueError("min and max should be numbers for a number, dates for a date, and unset for other types")
        if bounds != sorted(bounds):
            raise ValueError("min is above max")
        if unfit := [value for value in self.values if self.requirement.parse(value) is None]:
            raise ValueError(f"the value {unfit[0]!r} is not of the type {self.type}")
        return self

    @property
    def requirement(self) -> Requirement:
        least, most = (bound.isoformat() if isinstance(bound, date) else bound for bound in (self.min, self.max))
        return Requirement(self.name, self.description, self.type, self.values, self.topic, least, most, self.optional)


def _known_zone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError("it should be an IANA time zone, such as Europe/Oslo")
    return name


TimeZone: TypeAlias = Annotated[str, AfterValidator(_known_zone)]
DeclaredCheck: TypeAlias = Annotated[
    Check, BeforeValidator(lambda given: parse_check(given) if isinstance(given, dict) else given)
]


if TYPE_CHECKING:
    Triggers = _Section
else:
    # The limit of each trigger. 0 switches it off.
    Triggers = create_model(
        "Triggers", __base__=_Section, **{trigger.name: (NonNegativeInt, trigger.default_limit) for trigger in TRIGGERS}
    )


class Blocks(_Section):
    """A problem's facts may come one at a time, and an answer before the last is wrong. A first draft is cheap to put
    right, and in a dialogue the model asks better than the gate."""

    problem: NonNegativeInt = 8
    dialogue: NonNegativeInt = 1
    draft: NonNegativeInt = 0


class ModelOverride(_Section):
    model: str | None = None
    reasoning_effort: str | None = None


class Routing(_Section):
    restart: ModelOverride | None = None
    """For a turn that restarts."""
    revisions: ModelOverride | None = None
    """Once a draft has been sent back `after_revisions` times in a row."""
    after_revisions: PositiveInt = 3
    """How many times that takes."""


class Policy(_Section):
    gate: Literal["off", "declared", "normal", "strict"] = "normal"
    """Which prerequisites block: none, the declared, all, or the declared even after `/proceed`."""
    max_blocks: Blocks = Blocks()
    """How often in a row a found prerequisite may block, by shape. One number stands for all three."""
    prerequisites: tuple[Prerequisite, ...] = ()
    """What must be known before an answer."""
    timezone: TimeZone = "UTC"
    """For a date such as "tomorrow", unless the session has its own."""
    tools: dict[str, ToolPolicy] = {}
    """By the tool's name. `*` stands for all others."""
    shape: Shape | None = None
    """For every goal. Unset, each goal's is found."""
    restarts: bool = True
    """Without them, only a person's request or edit restarts."""
    restart_at_once: frozenset[Literal["conflict", "new_condition"]] | None = None
    """For every shape. Unset, both restart a problem, and neither restarts the others."""
    reminders: bool = True
    """Notes after the user's words, on evidence that one is needed."""
    repair: Literal["off", "checks", "all"] = "checks"
    """What a reply is checked for before it is delivered."""
    checks: tuple[DeclaredCheck, ...] = ()
    """They bind every reply."""
    always_wait: bool = False
    """Every turn is read before it goes out."""
    triggers: Triggers = Triggers()
    """The counts since the last restart that cause one. 0 switches a count off."""
    routing: Routing = Routing()
    """Where some turns go in place of the client's model."""
    context: tuple[tuple[str, str], ...] = ()
    """The delimiters around text that the app, not the user, puts into a message."""
    staged: tuple[Opening, ...] = ()
    """How either message begins in an exchange that the app wrote itself."""
    jobs: tuple[Opening, ...] = ()
    """How the system prompt or the newest message begins in a request that is a job of the app's own, and no turn."""

    @field_validator("max_blocks", mode="before")
    @classmethod
    def _for_every_shape(cls, value: object) -> object:
        return dict.fromkeys(SHAPES, value) if isinstance(value, int | str) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [prerequisite.name for prerequisite in self.prerequisites]
        if len(set(names)) < len(names):
            raise ValueError("two prerequisites have the same name")
        if not all(opening and closing for opening, closing in self.context):
            raise ValueError("a context delimiter is empty")
        return self

    def at_once(self, shape: Shape) -> frozenset[str]:
        """What restarts a goal of this shape without waiting for a count."""
        if self.restart_at_once is not None:
            return self.restart_at_once
        return frozenset({"conflict", "new_condition"} if shape == "problem" else ())

    def blocks_in_a_row(self, shape: Shape) -> int:
        """For found prerequisites."""
        return max(int(getattr(self.max_blocks, shape)), int(self.gate == "strict"))

    def limit(self, trigger: Reason) -> int:
        return int(getattr(self.triggers, trigger))

    def for_tool(self, name: str) -> ToolPolicy:
        if self.gate == "off":
            return "off"
        return self.tools.get(name, self.tools.get("*", "check" if self.gate != "declared" else "off"))
