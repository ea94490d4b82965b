"""The query parameters that narrow a report. The dashboard's pages take the same ones."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import Depends, Query
from pydantic import BeforeValidator

from givens.core.ledger.events import Action, Reason
from givens.service.reports.queries import Ending, Mark, Scope, Search

NO_PROFILE = "-"
_LENGTH = 1000
# A form sends the choices that were left open too.
_BLANK = BeforeValidator(lambda value: value or None)


async def _scope(
    since: Annotated[datetime | None, Query(description="ISO 8601, or Unix seconds. UTC if it has no offset.")] = None,
    until: Annotated[datetime | None, Query(description="The end of the range, which is not part of it.")] = None,
    model: Annotated[str | None, Query(max_length=_LENGTH, description="As the client named it.")] = None,
    profile: Annotated[str | None, Query(max_length=_LENGTH, description=f"`{NO_PROFILE}` for none.")] = None,
) -> Scope:
    return Scope(_seconds(since), _seconds(until), model or None, "" if profile == NO_PROFILE else profile or None)


Scoped = Annotated[Scope, Depends(_scope)]


async def _search(
    scope: Scoped,
    q: Annotated[str | None, Query(max_length=_LENGTH, description="Words of any goal or of the id, or a ref.")] = None,
    mode: Annotated[Literal["enforce", "shadow"] | None, Query(description="The mode of the request."), _BLANK] = None,
    action: Annotated[Action | None, Query(description="What was decided."), _BLANK] = None,
    reason: Annotated[Reason | None, Query(description="Why."), _BLANK] = None,
    ending: Annotated[Ending | None, Query(description="How a block ended."), _BLANK] = None,
    mark: Annotated[Mark | None, Query(description="What else happened at the request."), _BLANK] = None,
    question: Annotated[str | None, Query(max_length=_LENGTH, description="As `/api/stats` lists it.")] = None,
) -> Search:
    return Search(scope, q, mode, action, reason, ending, mark, question)


Searched = Annotated[Search, Depends(_search)]


def _seconds(time: datetime | None) -> float | None:
    return None if time is None else time.replace(tzinfo=time.tzinfo or UTC).timestamp()
