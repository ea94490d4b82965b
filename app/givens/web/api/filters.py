"""The query parameters that narrow a report. The dashboard's pages take the same ones."""

from typing import Annotated

from fastapi import Depends, Query

from givens.schemas.filters import Filters, SessionFilters
from givens.service.reports.queries import Scope, Search


async def _scope(filters: Annotated[Filters, Query()]) -> Scope:
    return filters.scope


async def _search(filters: Annotated[SessionFilters, Query()]) -> Search:
    return filters.search


Scoped = Annotated[Scope, Depends(_scope)]
Searched = Annotated[Search, Depends(_search)]
