"""Changing random bytes nearly always breaks the JSON, and then only the JSON parser gets tested."""

import json
import random
import re
from collections.abc import Iterator
from typing import Any

_ODD = (None, True, 0, -1, 1.5, 10**30, "", " ", "\0", "\ud83d", [], {}, [None], [[]], [{}], {"type": None})
_OBJECT = re.compile(rb"\{.*\}")


def mutate_json(data: bytes, seed: int) -> bytes | None:
    """Replace, repeat or drop values in one line that holds an object. None if there is no such line."""
    chance = random.Random(seed)
    try:
        found = chance.choice(list(_OBJECT.finditer(data)))
        value = json.loads(found[0])
        for _ in range(chance.randint(1, 3)):
            places = list(_places(value))
            (holder, at), (other, other_at) = chance.choice(places), chance.choice(places)
            new = json.loads(json.dumps(chance.choice((chance.choice(_ODD), other[other_at]))))
            if chance.random() < 0.2:
                del holder[at]
            elif isinstance(holder, list) and chance.random() < 0.5:
                holder.insert(at, new)
            else:
                holder[at] = new
    except (ValueError, IndexError, RecursionError):
        return None
    return data[: found.start()] + json.dumps(value).encode() + data[found.end() :]


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    for at in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, at
        yield from _places(value[at])
