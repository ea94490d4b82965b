"""The real service on a store in memory, for property tests that take thousands of turns."""

import asyncio

from givens.core.ledger.session import Session
from givens.core.text.jsontext import dumps, loads
from givens.service.ports import Caller, SessionKey
from givens.service.sessions.writer import Writer
from givens.service.turn.engine import Turns
from givens.service.turn.plan import Chat, Reply, Respond, TurnRequest
from givens.service.turn.planner import TurnOptions
from givens.store import codec
from tests.support.memory import MemoryStore

KEY = SessionKey(1, "chat")


class CodedStore(MemoryStore):
    """Holds one session. Its log goes through the codec, as it does on the way to a database."""

    def __init__(self):
        super().__init__()
        self.session, self.entries = Session(), []

    async def save(self, key, session, also=None):
        session.unsaved = codec.entries_of(loads(dumps(session.unsaved)))
        await super().save(key, session, also)
        self.session, self.entries = await self.load(key), await self.log(key)


class Service:
    """Takes a request at a time, and waits for the work that follows each."""

    def __init__(self, analyst, policy):
        self.store, self.policy = CodedStore(), policy
        self._writer = Writer(self.store)
        self._turns = Turns(self.store, self._writer, analyst, None, TurnOptions())
        self.records = []
        self._turns.observers.append(self.records.append)
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._loop.close()

    @property
    def ledger(self):
        return self.store.session.ledger

    def begin(self, messages, tools=(), **options):
        chat = Chat("model", list(messages), list(tools))
        request = TurnRequest(chat, Caller(), KEY.id, policy=self.policy, **options)
        return self._loop.run_until_complete(self._turns.planner.plan(request))

    def finish(self, plan, message, complete=True):
        """Returns what the client gets: `message`, unless the proxy speaks in the model's place."""
        message = {"role": "assistant", "content": plan.text} if isinstance(plan, Respond) else message
        reply = Reply([message], complete) if message else Reply()
        self._loop.run_until_complete(self._turns.finish(plan, reply))
        self._loop.run_until_complete(self._turns.background.drain(5))
        return message

    def record(self, event):
        async def apply(session):
            session.record(event)

        self._loop.run_until_complete(self._writer.change(KEY, apply))
