"""Givens keeps what a user stated apart from what a model guessed.

with givens.Givens(database="sqlite:///givens.db") as g:
    completion = g.complete(model="gpt-4o-mini", messages=messages, session="trip")
    g.session("trip").ledger().confirmed
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from givens.library.blocking import Givens
    from givens.library.client import AsyncGivens
    from givens.service.errors import RefusedError, StoreError
    from givens.settings import SettingsError

__all__ = ["AsyncGivens", "Givens", "RefusedError", "SettingsError", "StoreError"]

_HOMES = {
    "AsyncGivens": "library.client",
    "Givens": "library.blocking",
    "RefusedError": "service.errors",
    "SettingsError": "settings",
    "StoreError": "service.errors",
}


def __getattr__(name: str) -> Any:
    """The command line imports this package too, and must start quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module 'givens' has no attribute {name!r}")
    return getattr(import_module(f"givens.{_HOMES[name]}"), name)
