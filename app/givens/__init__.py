"""Givens keeps what a user stated apart from what a model guessed.

with givens.Givens(database="sqlite:///givens.db") as g:
    completion = g.complete(model="gpt-4o-mini", messages=messages, session="trip")
    g.session("trip").ledger().confirmed
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from givens.library.blocking import Givens, Session, Stream
    from givens.library.client import AsyncGivens
    from givens.library.replies import AsyncStream, Completion
    from givens.library.session import AsyncSession
    from givens.service.errors import RefusedError, StoreError
    from givens.settings import SettingsError
else:

    def __getattr__(name: str) -> Any:
        """The command line imports this package too, and must start quickly."""
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"givens.{home}"), name)
        raise AttributeError(f"module 'givens' has no attribute {name!r}")


__all__ = [
    "AsyncGivens", "AsyncSession", "AsyncStream", "Completion", "Givens", "RefusedError", "Session", "SettingsError",
    "StoreError", "Stream",
]  # fmt: skip

_HOMES = {
    "library.blocking": ("Givens", "Session", "Stream"),
    "library.client": ("AsyncGivens",),
    "library.replies": ("AsyncStream", "Completion"),
    "library.session": ("AsyncSession",),
    "service.errors": ("RefusedError", "StoreError"),
    "settings": ("SettingsError",),
}
