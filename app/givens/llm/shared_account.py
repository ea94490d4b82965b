"""With the operator's provider key, all callers share one account there. Each reaches only inference and their own."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from givens.formats import sse
from givens.formats.base import Body
from givens.formats.checks import as_dict, as_list
from givens.formats.openai_responses.items import kind_of
from givens.service.errors import RefusedError, StoreError
from givens.service.log import log
from givens.service.ports import Caller, Store
from givens.service.sessions.lookup import scoped
from givens.service.upstream import Incoming, Outgoing, Whole, body_of

_INFERENCE = re.compile(
    r"POST (chat/completions|completions|embeddings|moderations|rerank|messages(/count_tokens)?|conversations"
    r"|responses(/compact|/input_tokens)?|audio/(speech|transcriptions|translations)"
    r"|images/(generations|edits|variations))|GET models(/.+)?"
)
_OBJECT = re.compile(r"(?:responses|conversations)/([\w-]+)(?:/[\w-]+)*")
_STATEFUL = ("responses", "conversations")


class SharedAccount:
    def __init__(self, store: Store, open_routes: Sequence[str]) -> None:
        self._store, self._open = store, tuple(f"{route.strip('/')}/" for route in open_routes)

    async def send(self, outgoing: Outgoing, caller: Caller, send: Callable[[], Awaitable[Incoming]]) -> Incoming:
        route = outgoing.route
        if "*/" in self._open or f"{route}/".startswith(self._open):
            return await send()
        named = []
        if not _INFERENCE.fullmatch(f"{outgoing.method} {route}"):
            if not (found := _OBJECT.fullmatch(route)):
                message = "This route reaches the operator's own account at the provider, and is not in open_routes."
                raise RefusedError(403, "forbidden", message)
            named.append(found[1])
        if not route.startswith(_STATEFUL):
            return await send()
        body = sse.payload_of(outgoing.body.lstrip())
        if not body and outgoing.body.strip() not in (b"", b"{}"):
            raise RefusedError(400, "invalid_json", "The request's body must be a JSON object.")
        await self._check(caller, [*named, *_named_in(body, conversation="conversations/" not in self._open)])
        incoming = await send()
        if outgoing.method != "POST" or incoming.status != 200 or body.get("store") is False:
            return incoming
        if sse.is_stream(incoming.headers):
            return _Watched(incoming, lambda made: self._note(caller, made))
        content = await body_of(incoming)
        await self._note(caller, sse.payload_of(content.lstrip()))
        return Whole(incoming.status, incoming.headers, content)

    async def _check(self, caller: Caller, names: list[str]) -> None:
        # The second key is the one that a session's turn leaves for its response.
        keys = [(_key(caller, name), scoped(caller, name)) for name in names]
        try:
            found = await self._store.anchors([key for pair in keys for key in pair]) if keys else {}
        except StoreError as error:
            raise RefusedError(503, "store_unavailable", "The database is unavailable.") from error
        if any(found.keys().isdisjoint(pair) for pair in keys):
            raise RefusedError(404, "not_found", "The request names a stored object that this caller did not make.")

    async def _note(self, caller: Caller, made: Body) -> None:
        objects = (made, *map(as_dict, as_list(made.get("output") or made.get("data"))))
        try:
            await self._store.mark(None, [_key(caller, str(each["id"])) for each in objects if each.get("id")])
        except StoreError as error:
            log.warning("owner_not_recorded", detail=str(error))


@dataclass(frozen=True, slots=True)
class _Watched:
    incoming: Incoming
    note: Callable[[Body], Awaitable[None]]
    status = 200

    @property
    def headers(self) -> dict[str, str]:
        return dict(self.incoming.headers)

    async def chunks(self) -> AsyncIterator[bytes]:
        splitter = sse.Splitter()
        async for chunk in self.incoming.chunks():
            for event in splitter.feed(chunk):
                payload = sse.payload_of(sse.data_of(event)) if b'"response"' in event else {}
                if payload.get("type") != "response.in_progress" and (made := as_dict(payload.get("response"))):
                    await self.note(made)
            yield chunk

    async def close(self) -> None:
        await self.incoming.close()


def _named_in(body: Body, *, conversation: bool) -> Iterator[str]:
    items = map(as_dict, [*as_list(body.get("input")), *as_list(body.get("items"))])
    names = [body.get("previous_response_id"), *(item.get("id") for item in items if kind_of(item) == "item_reference")]
    if conversation:
        names.append(as_dict(body.get("conversation")).get("id", body.get("conversation")))
    return (str(name) for name in names if name)


def _key(caller: Caller, name: str) -> str:
    return scoped(caller, f"made/{name}")
