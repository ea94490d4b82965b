"""Find the session of a request that names none, by hashes of the replies in its history."""

import secrets
from collections.abc import Sequence

from givens.core.chat.history import Step, digest
from givens.core.chat.messages import text_of
from givens.core.ledger.locate import exchange_key, history_key, locate
from givens.core.ledger.session import fork, replay
from givens.service.ports import Anchor, Caller, SessionKey, Store

_REPLIES_TRIED = 32
# "Yes" and "Done" are said in many conversations. A trimmed history must hold more than that to count as the same one.
_TELLING_STEPS = 4
_TELLING_LENGTH = 60


def new_session_id() -> str:
    return f"s-{secrets.token_hex(12)}"


def anchors_for(caller: Caller, steps: Sequence[Step], replied: str) -> list[str]:
    """The keys under which a history that goes on from this reply will look."""
    whole = history_key([*(step.digest for step in steps), replied])
    return [scoped(caller, whole), scoped(caller, exchange_key(steps[-1].digest, replied))]


def scoped(caller: Caller, key: str) -> str:
    return digest(caller.tenant, caller.owner, key)


async def find_session(store: Store, caller: Caller, steps: Sequence[Step]) -> SessionKey:
    replies = [at for at in reversed(range(1, len(steps))) if steps[at].is_reply][:_REPLIES_TRIED]
    digests = [step.digest for step in steps]
    whole = {at: scoped(caller, history_key(digests[: at + 1])) for at in replies}
    exchanges = {
        at: scoped(caller, exchange_key(steps[at - 1].last_digest, steps[at].digest))
        for at in replies[:1]
        if _is_telling(steps, at)
    }
    found = await store.anchors([*whole.values(), *exchanges.values()]) if replies else {}
    for at in replies:
        if anchor := found.get(whole[at]):
            return anchor.session if anchor.session and not anchor.shared else await _fork(store, caller, anchor)
        anchor = found.get(exchanges.get(at, ""))
        if anchor and anchor.session and not anchor.shared and await _continues(store, anchor.session, steps[: at + 1]):
            return anchor.session
    return await store.open(caller, new_session_id())


def _is_telling(steps: Sequence[Step], at: int) -> bool:
    length = sum(len(text_of(message)) for step in steps[at - 1 : at + 1] for message in step.said)
    return at + 1 >= _TELLING_STEPS or length >= _TELLING_LENGTH


async def _continues(store: Store, key: SessionKey, steps: Sequence[Step]) -> bool:
    """Whether `steps` are the session's own with the start trimmed, or with a summary in its place.

    One shared exchange under an unknown opening could be another person's conversation, so that takes two.
    """
    position = locate(steps, (await store.load(key)).nodes)
    return position.known == len(steps) and (not position.foreign or len(position.matched) >= _TELLING_STEPS)


async def _fork(store: Store, caller: Caller, anchor: Anchor) -> SessionKey:
    """Several people had this conversation. This one goes on in a new session, which gets nobody's edits."""
    key = await store.open(caller, new_session_id())
    if anchor.session and anchor.node:
        log = await store.log(anchor.session)
        if log and not replay(log).edited:
            entries = fork(log, anchor.node)
            session = replay(entries)
            session.unsaved = entries
            await store.save(key, session)
    return key
