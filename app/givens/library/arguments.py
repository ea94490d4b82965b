"""A program's arguments, as the service takes them. One that is wrong is named in a RefusedError."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from openai import NotGiven, Omit, Timeout
from pydantic import BaseModel, ValidationError

from givens.core.text.jsontext import dumps
from givens.schemas.common import Input, invalid
from givens.schemas.filters import Filters, Limit, SessionFilters
from givens.service.errors import RefusedError
from givens.service.ids import check_session_id
from givens.service.records import Mode

Schema = TypeVar("Schema", bound=BaseModel)


class Steering(Input):
    session: str | None
    profile: str | None
    mode: Mode | None
    proceed: bool

    @property
    def headers(self) -> dict[str, str]:
        """As a client of the proxy would say it."""
        headers = {
            "x-session-id": None if self.session is None else check_session_id(self.session),
            "x-givens-profile": self.profile,
            "x-givens-mode": self.mode,
            "x-givens-proceed": "true" if self.proceed else None,
        }
        return {name: value for name, value in headers.items() if value}


class StatsQuery(Input, Filters):
    pass


class SessionQuery(Input, SessionFilters):
    limit: Limit


def checked(schema: type[Schema], **fields: Any) -> Schema:
    try:
        return schema(**fields)
    except ValidationError as error:
        raise invalid(error.errors()[0]["loc"], error.errors()[0]) from None


def encoded(arguments: Mapping[str, Any]) -> bytes:
    given = {name: value for name, value in arguments.items() if not isinstance(value, NotGiven | Omit)}
    return dumps({name: _plain(value, name) for name, value in given.items()})


def seconds_of(timeout: float | Timeout | NotGiven | None) -> float | None:
    return timeout.read if isinstance(timeout, Timeout) else timeout or None


def _plain(value: Any, name: str) -> Any:
    """Programs pass any iterable, and append the SDK's own message, or its tool calls, to their history."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_unset=True)
    if isinstance(value, Mapping):
        return {key: _plain(inner, name) for key, inner in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, bytes | type):
        return [_plain(inner, name) for inner in value]
    raise RefusedError(400, "invalid_value", f"`{name}` holds a {type(value).__name__}, which is not JSON.", name)
