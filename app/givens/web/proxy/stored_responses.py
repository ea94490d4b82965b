"""The part of a conversation that a request to the Responses API names, and does not send."""

from cachetools import TTLCache

from givens.core.chat.messages import Message
from givens.formats.base import NOTHING, Body, Earlier, native_of
from givens.formats.checks import as_dict
from givens.formats.openai_responses.items import FORMAT, kind_of, restored
from givens.formats.translation import OWN
from givens.service.errors import RefusedError, StoreError
from givens.service.ports import Caller
from givens.service.sessions.transcripts import Transcripts
from givens.service.turn.plan import Observe, Plan, Reply

_LOOKUPS = 8
_UNWRITTEN_IDS = 2000
_UNWRITTEN_SECONDS = 60


class StoredResponses:
    def __init__(self, transcripts: Transcripts) -> None:
        self._transcripts = transcripts
        # Shadow mode writes a turn only once the analyst has read it, and the next request may come sooner.
        self._unwritten: TTLCache[tuple[str, str, str], tuple[str, list[Message]]] = TTLCache(
            _UNWRITTEN_IDS, _UNWRITTEN_SECONDS
        )

    def note(self, plan: Plan, reply: Reply) -> None:
        caller, latest = plan.request.caller, _latest(plan.session_id)
        if not isinstance(plan, Observe):
            self._unwritten.pop((caller.tenant, caller.owner, latest), None)
        elif reply.id:
            said = [*(message for step in plan.history.steps for message in step.said), *reply.choices]
            for name in (latest, reply.id, *reply.item_ids):
                self._unwritten[caller.tenant, caller.owner, name] = plan.session_id, said

    async def earlier(self, body: Body, caller: Caller, session_id: str | None) -> Earlier:
        previous, conversation = body.get("previous_response_id"), body.get("conversation")
        conversation = as_dict(conversation).get("id", conversation)
        sent = body["input"] if isinstance(body.get("input"), list) else []
        wanted = [str(item.get("id")) for item in map(as_dict, sent) if kind_of(item) == "item_reference"]
        if not (previous or conversation or wanted):
            return NOTHING
        try:
            found = None
            if previous and isinstance(previous, str):
                found = await self._find(caller, previous)
            elif isinstance(conversation, str):
                session_id = session_id or conversation
                found = self._unwritten.get((caller.tenant, caller.owner, _latest(session_id)))
                found = found or (session_id, await self._transcripts.latest_history(caller, session_id))
            items = await self._items(caller, wanted)
        except StoreError as error:
            if OWN in str([previous, wanted]):
                raise RefusedError(503, "store_unavailable", "The database is unavailable.") from error
            return Earlier(unknown="store")
        missing = [name for name in wanted if name not in items]
        missing += [previous] if isinstance(previous, str) and previous and not found else []
        if any(OWN in name for name in missing):
            message = "The request names an earlier response that is not in any session of this key."
            raise RefusedError(400, "previous_response_not_found", message, "previous_response_id")
        session_id, stored = found or (None, [])
        return Earlier(session_id, restored(stored), items, "history_unknown" if missing else None)

    async def _items(self, caller: Caller, wanted: list[str]) -> dict[str, Body]:
        """The history of the last item usually holds all the others."""
        items: dict[str, Body] = {}
        for _ in range(_LOOKUPS):
            name = next((name for name in reversed(wanted) if name not in items), None)
            if name is None or (found := await self._find(caller, name)) is None:
                break
            for native in (native_of(message, FORMAT) for message in found[1]):
                stored = (item for item in native.get("items", ()) if kind_of(item) != "item_reference")
                # Under the id of a reply that was repaired, the provider has the first try.
                mark = {"id": OWN} if native.get("own") else {}
                items |= {str(item.get("id")): item | mark for item in stored}
        return items

    async def _find(self, caller: Caller, name: str) -> tuple[str, list[Message]] | None:
        return self._unwritten.get((caller.tenant, caller.owner, name)) or await self._transcripts.history_of(
            caller, name
        )


def _latest(session_id: str) -> str:
    return f"latest/{session_id}"
