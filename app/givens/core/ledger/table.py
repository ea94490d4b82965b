"""A dict that also keeps its rows in groups, so that a turn looks at the few that it needs and not at them all."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")


class Table(dict[str, T], Generic[T]):
    """Rows are immutable. They are set by key, one at a time, and never removed."""

    __slots__ = ("_groups", "_groups_of", "_own")

    def __init__(self, groups_of: Callable[[T], Sequence[Hashable]], rows: Mapping[str, T]) -> None:
        super().__init__()
        self._groups_of = groups_of
        self._groups: dict[Hashable, dict[str, T]] = {}
        self._own: set[Hashable] = set()
        """The groups that no copy shares."""
        for key, row in rows.items():
            self[key] = row

    def __setitem__(self, key: str, row: T) -> None:
        groups = self._groups_of(row)
        for group in self._groups_of(self[key]) if key in self else ():
            if group not in groups:
                del self._to_change(group)[key]
        for group in groups:
            self._to_change(group)[key] = row
        super().__setitem__(key, row)

    def __reduce__(self) -> tuple[object, ...]:
        return Table, (self._groups_of, dict(self))

    def group(self, name: Hashable) -> Iterable[T]:
        """In the order in which they joined it."""
        return self._groups.get(name, {}).values()

    def copy(self) -> "Table[T]":
        twin: Table[T] = Table(self._groups_of, {})
        dict.update(twin, self)
        twin._groups, self._own = self._groups.copy(), set()
        return twin

    def _to_change(self, name: Hashable) -> dict[str, T]:
        if name not in self._own:
            self._groups[name] = self._groups.get(name, {}).copy()
            self._own.add(name)
        return self._groups[name]
