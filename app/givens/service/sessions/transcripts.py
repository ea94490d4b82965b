"""A session's conversation as it was said, for a request that names its history in place of sending it."""

from givens.core.chat.messages import Message
from givens.core.ledger.session import ledger_at
from givens.service.ports import Caller, Store
from givens.service.sessions.lookup import scoped


class Transcripts:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def history_of(self, caller: Caller, response_id: str) -> tuple[str, list[Message]] | None:
        """The session in which a response was given, and the conversation up to and including it."""
        key = scoped(caller, response_id)
        anchor = (await self._store.anchors([key])).get(key)
        if not (anchor and anchor.session and anchor.node):
            return None
        session = await self._store.load(anchor.session)
        ledger = session.ledger
        if session.head != anchor.node:
            ledger = ledger_at(anchor.node, session.nodes, await self._store.log(anchor.session))
        return anchor.session.id, [message for said in ledger.path.values() for message in said.messages]

    async def latest_history(self, caller: Caller, session_id: str) -> list[Message]:
        """The conversation up to its last reply. Empty if the caller has no such session."""
        key = await self._store.find(caller, session_id)
        path = list((await self._store.load(key)).ledger.path.values()) if key else []
        while path and not path[-1].is_reply:
            path.pop()
        return [message for said in path for message in said.messages]
