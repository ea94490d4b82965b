"""What the other schemas are made of."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from givens.core.text.jsontext import printable
from givens.service.errors import RefusedError

MAX_TEXT_LENGTH = 100_000
MAX_NUMBER = 2**31 - 1
_PROBLEMS = {
    "missing": "it is missing",
    "string_too_short": "it is blank",
    "string_pattern_mismatch": "it is blank",
    "string_too_long": "it has more than {max_length:,} characters",
    "int_parsing": "it should be a whole number",
    "datetime_from_date_parsing": "it should be a time, such as 2030-01-31T09:00",
}
"""By pydantic's type of error, where its own words are meant for a programmer."""

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT_LENGTH)]


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Problem(BaseModel):
    message: str = Field(description="One sentence that names the cause.")
    type: str
    param: str | None
    code: str
    refs: list[str] = Field([], description="With `ambiguous_session`, the sessions that have the id.")


class Refusal(BaseModel):
    error: Problem


def invalid(place: Iterable[str | int], error: Mapping[str, Any]) -> RefusedError:
    """For one of pydantic's errors, at `place` in the input."""
    name, context = printable(".".join(map(str, place))), error.get("ctx", {})
    fits = context.get("min_length", 1) == 1 and context.get("pattern", r"\S") == r"\S"
    if error["type"] in _PROBLEMS and fits:
        problem = _PROBLEMS[error["type"]].format_map(context)
    else:
        problem = re.sub("^Input ", "it ", error["msg"].removeprefix("Value error, ").rstrip("."))
    subject = f"`{name}`" if name else "The input"
    return RefusedError(422, "invalid_value", f"{subject} is not valid: {problem}.", name or None)
