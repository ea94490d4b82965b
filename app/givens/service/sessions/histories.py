"""Read a request's history, and reuse what was read of the request before it.

A client sends its whole history on every turn. Comparing two lists of messages is far cheaper than hashing one.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

from cachetools import TTLCache

from givens.core.chat.history import History, continued, read_history
from givens.core.chat.messages import Message, is_system, text_of
from givens.core.text.jsontext import dumps
from givens.core.text.segments import Delimiters
from givens.service.background import run
from givens.service.turn.plan import TurnRequest

_CACHE_BYTES = 32 * 2**20
_SECONDS = 600
_FEWEST_MESSAGES = 12
"""A shorter history is read faster than it is worth the memory."""
_MOST_ON_THE_LOOP = 500
_MESSAGE_BYTES = 600


@dataclass(frozen=True, slots=True)
class _Known:
    messages: list[Message]
    """Those in the history's steps."""
    history: History
    size: int


class Histories:
    def __init__(self) -> None:
        self._known: TTLCache[Hashable, _Known] = TTLCache(_CACHE_BYTES, _SECONDS, getsizeof=lambda known: known.size)

    async def read(self, request: TurnRequest) -> History:
        """Always equal to what `read_history` gives."""
        messages, delimiters = request.chat.messages, request.policy.context
        system = tuple(takewhile(is_system, messages))
        said = messages[len(system) :]
        if len(said) < _FEWEST_MESSAGES:
            return read_history(messages, delimiters)
        opening = hash(tuple(text_of(message) for message in said[:_FEWEST_MESSAGES]))
        key = (request.caller.tenant, request.caller.owner, request.session_id or opening, delimiters)
        known = self._known.get(key)
        if known is None or not _goes_on(known.messages, said):
            known = _Known([], History((), (), ()), 0)
        # Equal messages become the same ones, so that each is in memory once, and later comparisons are quick.
        messages[len(system) : len(system) + len(known.messages)] = known.messages
        heavy = len(said) - len(known.messages) > _MOST_ON_THE_LOOP
        known = await run(partial(_extended, known, said, delimiters), heavy=heavy)
        if known.size <= _CACHE_BYTES and not known.history.prefill:
            self._known[key] = known
        return replace(known.history, system=system)


def _goes_on(earlier: list[Message], messages: list[Message]) -> bool:
    count = len(earlier)
    # Anything but a reply would join the last step, and a system message at its end belongs to the next.
    at_a_step = len(messages) > count and messages[count]["role"] == "assistant" and not is_system(earlier[-1])
    return at_a_step and messages[:count] == earlier


def _extended(known: _Known, messages: list[Message], delimiters: Delimiters) -> _Known:
    new = messages[len(known.messages) :]
    size = sum(_MESSAGE_BYTES + len(dumps(message)) for message in new)
    return _Known(known.messages + new, continued(known.history, new, delimiters), known.size + size)
