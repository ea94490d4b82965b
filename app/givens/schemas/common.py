"""What the other schemas are made of."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from givens.core.text.jsontext import dumps, loads

MAX_TEXT_LENGTH = 100_000
MAX_NUMBER = 2**31 - 1


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT_LENGTH)]


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def example(value: object) -> ConfigDict:
    """As text, since FastAPI drops every null from its document. `with_examples` turns it back."""
    return ConfigDict(json_schema_extra={"x-example": dumps(value).decode()})


def with_examples(document: dict[str, Any]) -> dict[str, Any]:
    for schema in document["components"]["schemas"].values():
        if "x-example" in schema:
            schema["examples"] = [loads(schema.pop("x-example"))]
    return document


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


REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Refusal, "description": "The request was refused."},
    503: {"model": Refusal, "description": "The database is unavailable."},
}
