"""Find the session of a request that names none, by hashes of the replies in its history."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from givens.core.chat.history import Step, digest
from givens.core.chat.messages import Message, calls_of, is_tool_result, text_of
from givens.core.ledger.events import Entry, Heard, Replied
from givens.core.ledger.locate import exchange_key, history_key, locate
from givens.core.ledger.session import Session, fork, replay
from givens.service.background import run
from givens.service.ports import Anchor, Caller, SessionKey, Store

_REPLIES_TRIED = 32
_STEPS_WITH_CALLS = 16
_EVENTS_ON_THE_LOOP = 100
# "Yes" and "Done" are said in many conversations. A trimmed history must hold more than that to count as the same one.
_TELLING_STEPS = 4
_TELLING_LENGTH = 60


def new_session_id() -> str:
    return f"s-{secrets.token_hex(12)}"


def anchors_for(caller: Caller, steps: Sequence[Step], replied: str) -> list[str]:
    """The keys under which a history that goes on from this reply will look."""
    keys = _history_keys(steps, [step.digest for step in steps], replied)
    return [scoped(caller, key) for key in (*keys, exchange_key(steps[-1].digest, replied))]


def _history_keys(steps: Sequence[Step], digests: Sequence[str], replied: str) -> list[str]:
    """The most telling first. Digests leave out the ids and results of tool calls, which tell two runs apart."""
    whole = history_key([*digests, replied])
    ids = next(filter(None, (_call_ids(step.messages) for step in reversed(steps[-_STEPS_WITH_CALLS:]))), None)
    return [digest(whole, ids, _results(steps[-1].messages)), whole] if ids else [whole]


def scoped(caller: Caller, key: str) -> str:
    return digest(caller.tenant, caller.owner, key)


async def find_session(store: Store, caller: Caller, steps: Sequence[Step]) -> SessionKey:
    replies = list(islice((at for at in reversed(range(1, len(steps))) if steps[at].is_reply), _REPLIES_TRIED))
    digests = [step.digest for step in steps]
    # The last reply nearly always settles it, and each further one is another hash of the whole history.
    key = await _by_history(store, caller, steps, digests, replies[:1])
    if key is None and replies:
        key = await _by_exchange(store, caller, steps[: replies[0] + 1])
    key = key or await _by_history(store, caller, steps, digests, replies[1:])
    return key or await store.open(caller, new_session_id())


async def _by_history(
    store: Store, caller: Caller, steps: Sequence[Step], digests: list[str], replies: list[int]
) -> SessionKey | None:
    keys = [scoped(caller, key) for at in replies for key in _history_keys(steps[:at], digests[:at], digests[at])]
    found = await store.anchors(keys) if keys else {}
    anchor = next((found[key] for key in keys if key in found), None)
    if anchor is None:
        return None
    return anchor.session if anchor.session and not anchor.shared else await _fork(store, caller, anchor, steps)


async def _by_exchange(store: Store, caller: Caller, steps: Sequence[Step]) -> SessionKey | None:
    if not _is_telling(steps, len(steps) - 1):
        return None
    key = scoped(caller, exchange_key(steps[-2].last_digest, steps[-1].digest))
    anchor = (await store.anchors([key])).get(key)
    if anchor and anchor.session and not anchor.shared and await _continues(store, anchor.session, steps):
        return anchor.session
    return None


def _is_telling(steps: Sequence[Step], at: int) -> bool:
    length = sum(len(text_of(message)) for step in steps[at - 1 : at + 1] for message in step.said)
    return at + 1 >= _TELLING_STEPS or length >= _TELLING_LENGTH


async def _continues(store: Store, key: SessionKey, steps: Sequence[Step]) -> bool:
    """Whether `steps` are the session's own with the start trimmed, or with a summary in its place.

    One shared exchange under an unknown opening could be another person's conversation, so that takes two.
    """
    position = locate(steps, (await store.load(key)).nodes)
    return position.known == len(steps) and (not position.foreign or len(position.matched) >= _TELLING_STEPS)


async def _fork(store: Store, caller: Caller, anchor: Anchor, steps: Sequence[Step]) -> SessionKey:
    """Several people had this conversation. This one goes on in a new session, which gets nobody's edits."""
    key = await store.open(caller, new_session_id())
    if anchor.session and anchor.node:
        log = await store.log(anchor.session)
        if session := await run(partial(_forked, log, anchor.node, steps), heavy=len(log) > _EVENTS_ON_THE_LOOP):
            await store.save(key, session)
    return key


def _forked(log: list[Entry], node: int, steps: Sequence[Step]) -> Session | None:
    entries = [] if not log or replay(log).edited else _as_own(fork(log, node), steps)
    return replace(replay(entries), unsaved=entries) if entries else None


def _as_own(entries: list[Entry], steps: Sequence[Step]) -> list[Entry]:
    """Another person's branch, with this one's tool calls, results and context, which the hashes leave out.

    Empty if the other's results differ, or are in a brief: what was worked out from them is not this person's.
    """
    copies = locate(steps, replay(entries).nodes).matched
    own, differs = [], False
    for entry in entries:
        event = entry.event
        if isinstance(event, Heard | Replied) and (step := copies.get(entry.seq)):
            if _results(event.messages) != _results(step.said):
                return []
            differs = differs or _call_ids(event.messages) != _call_ids(step.said)
            if differs and isinstance(event, Replied) and event.view:
                return []
            event = replace(event, messages=step.said)
        own.append(replace(entry, event=event))
    return own


def _results(messages: Sequence[Message]) -> list[str]:
    return [text_of(message) for message in messages if is_tool_result(message)]


def _call_ids(messages: Sequence[Message]) -> list[str | None]:
    return [call.get("id") for message in messages for call in calls_of(message)]
