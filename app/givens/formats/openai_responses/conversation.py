"""A stored conversation can hold items that never passed through the proxy. A view that replaces it must keep them."""

from dataclasses import replace
from urllib.parse import quote, urlencode

from givens.core.chat.messages import Message, text_of
from givens.core.text.jsontext import dumps
from givens.formats import sse
from givens.formats.base import Body, native_of
from givens.formats.checks import as_dict, as_list
from givens.formats.openai_responses.items import FORMAT, kind_of, to_messages
from givens.service.errors import RefusedError
from givens.service.upstream import FormatUnsupportedError, Outgoing, Upstream, body_of


async def with_stored_items(upstream: Upstream, outgoing: Outgoing, sent: Body, seen: list[Message]) -> Outgoing:
    """`sent` is the client's body, and goes out in place of the view if the items cannot be had."""
    name = as_dict(sent.get("conversation")).get("id", sent.get("conversation"))
    if not name or "conversation" in (body := sse.payload_of(outgoing.body.lstrip())) or "input" not in body:
        return outgoing
    try:
        stored = await _items(upstream, outgoing, str(name))
        known = [item for message in seen for item in native_of(message, FORMAT).get("items", ())]
        unseen = [item for item in stored if not _is_among(item, known, seen)]
    except FormatUnsupportedError:
        return outgoing
    except RefusedError:
        return replace(outgoing, body=dumps(sent), from_view=False)
    return replace(outgoing, body=dumps(body | {"input": [*unseen, *body["input"]]})) if unseen else outgoing


async def _items(upstream: Upstream, like: Outgoing, name: str) -> list[Body]:
    items: list[Body] = []
    query: Body = {"order": "asc", "limit": 100, "include[]": "message.input_image.image_url"}
    while True:
        path = f"conversations/{quote(name, safe='', errors='replace').replace('.', '%2E')}/items?{urlencode(query)}"
        incoming = await upstream.send(replace(like, method="GET", path=path, body=b""))
        page = sse.payload_of((await body_of(incoming)).lstrip())
        if incoming.status in (404, 405) and not items:
            return []
        if incoming.status != 200:
            raise RefusedError(502, "upstream_error", "The stored conversation cannot be read.")
        items += map(as_dict, as_list(page.get("data")))
        if not page.get("has_more") or page.get("last_id") in (None, query.get("after")):
            return items
        query["after"] = page["last_id"]


def _is_among(item: Body, known: list[Body], seen: list[Message]) -> bool:
    if kind_of(item) != "message":
        name = "call_id" if item.get("call_id") else "id"
        return any((kind_of(other), other.get(name)) == (kind_of(item), item.get(name)) for other in known)
    [message] = to_messages([item])
    # The provider's copy may end in a reminder.
    texts = (text_of(other) for other in seen if other["role"] == message["role"])
    return any(f"{text_of(message)}\n".startswith(f"{text}\n") for text in texts)
