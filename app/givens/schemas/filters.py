"""What narrows a report: over REST, on the dashboard's pages and in the library."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from givens.core.ledger.events import Action, Reason
from givens.service.reports.queries import Ending, Mark, Scope, Search

_NO_PROFILE = "-"
_LENGTH = 1000
# A form sends the choices that were left open too.
_BLANK = BeforeValidator(lambda value: value or None)

Limit = Annotated[int, Field(ge=1, le=500)]


class Filters(BaseModel):
    since: datetime | None = Field(None, description="ISO 8601, or Unix seconds. UTC by default.")
    until: datetime | None = Field(None, description="The end of the range, which is not in it.")
    model: str | None = Field(None, max_length=_LENGTH, description="As the client named it.")
    profile: str | None = Field(None, max_length=_LENGTH, description=f"`{_NO_PROFILE}` for none.")

    @property
    def scope(self) -> Scope:
        profile = "" if self.profile == _NO_PROFILE else self.profile or None
        return Scope(_seconds(self.since), _seconds(self.until), self.model or None, profile)


class SessionFilters(Filters):
    q: str | None = Field(None, max_length=_LENGTH, description="Words of any goal or of the id, or a ref.")
    mode: Annotated[Literal["enforce", "shadow"] | None, _BLANK] = Field(None, description="The mode of the request.")
    action: Annotated[Action | None, _BLANK] = Field(None, description="What was decided.")
    reason: Annotated[Reason | None, _BLANK] = Field(None, description="Why.")
    ending: Annotated[Ending | None, _BLANK] = Field(None, description="How a block ended.")
    mark: Annotated[Mark | None, _BLANK] = Field(None, description="What else happened at the request.")
    question: str | None = Field(None, max_length=_LENGTH, description="As `/api/stats` lists it.")

    @property
    def search(self) -> Search:
        return Search(self.scope, self.q, self.mode, self.action, self.reason, self.ending, self.mark, self.question)


def _seconds(time: datetime | None) -> float | None:
    return None if time is None else time.replace(tzinfo=time.tzinfo or UTC).timestamp()
