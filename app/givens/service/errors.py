"""What can go wrong, and whose fault it is."""

from collections.abc import Mapping
from typing import Any, Literal

_REFS_NAMED = 5


class RefusedError(Exception):
    """The request cannot be served. The message is one sentence, fit to show to whoever sent it."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param
        self.headers: Mapping[str, str] = {}
        """Of a provider's refusal, such as `retry-after`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return RefusedError, (self.status, self.code, str(self)), vars(self)


class AmbiguousSessionError(RefusedError):
    def __init__(self, refs: list[str]) -> None:
        listed = ", ".join(refs[:_REFS_NAMED]) + (" and more" if refs[_REFS_NAMED:] else "")
        super().__init__(409, "ambiguous_session", f"Several sessions have this id, so name one by its ref: {listed}.")
        self.refs = refs


class StoreError(Exception):
    """The database is unreachable, or too slow."""


class ClashError(Exception):
    """Another writer changed or erased the session first."""


class AnalystError(Exception):
    def __init__(self, cause: Literal["unavailable", "timeout", "invalid", "busy", "budget"], detail: str = "") -> None:
        super().__init__(detail or cause)
        self.cause = cause


def not_found(what: str) -> RefusedError:
    return RefusedError(404, "not_found", f"There is no such {what}.")


def too_many_items(limit: int) -> RefusedError:
    message = f"This would take the session past its limit of {limit:,} items. Start a new one."
    return RefusedError(422, "too_many_items", message)
