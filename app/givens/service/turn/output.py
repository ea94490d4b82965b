"""What a turn yields to its door: a `Complete`, or else a `Start`, the stream's bytes, and an `End`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self, TypeAlias

from givens.core.ledger.events import Action, Reason
from givens.service.turn.model import Answer
from givens.service.turn.plan import Forward, Plan


@dataclass(frozen=True, slots=True)
class Marks:
    """What Givens did with a request."""

    session: str
    action: Action = "pass"
    reason: Reason = "bypass"
    degraded: tuple[str, ...] = ()
    """The causes, if the analyst or the store failed."""
    repaired: bool = False
    """The reply is a second try."""
    unmet: tuple[str, ...] = ()
    """The items whose checks the reply fails."""

    @classmethod
    def of(cls, plan: Plan) -> Self:
        checked = (plan.repaired, plan.unmet) if isinstance(plan, Forward) else (False, ())
        return cls(plan.session_id, plan.decision.action, plan.decision.reason, plan.degraded, *checked)

    @property
    def headers(self) -> dict[str, str]:
        headers = {
            "x-session-id": self.session,
            "x-givens-action": self.action,
            "x-givens-reason": self.reason,
            "x-givens-degraded": ", ".join(self.degraded),
            "x-givens-repaired": "true" if self.repaired else "",
            "x-givens-unmet": ", ".join(self.unmet),
        }
        return {name: value for name, value in headers.items() if value}


@dataclass(frozen=True, slots=True)
class Complete:
    answer: Answer
    marks: Marks


@dataclass(frozen=True, slots=True)
class Start:
    headers: Mapping[str, str]
    marks: Marks


@dataclass(frozen=True, slots=True)
class End:
    last_event: bytes
    marks: Marks


Output: TypeAlias = Complete | Start | bytes | End
