"""Relay a request without the ledger: in mode off, and on every route that holds no conversation."""

from collections.abc import Mapping

from givens.core.text.jsontext import dumps
from givens.formats import sse
from givens.formats.base import Stream, WireFormat
from givens.service.errors import RefusedError
from givens.service.upstream import Incoming, body_of
from givens.web.proxy import headers
from givens.web.proxy.response import ResponseWriter

_WHOLE_BYTES = 2**20


async def pipe(
    incoming: Incoming, writer: ResponseWriter, marks: Mapping[str, str], stream: Stream | None = None
) -> None:
    """`stream` words the error if the upstream breaks off. Without one, the response is left unfinished."""
    head = headers.for_client(incoming.headers) | dict(marks)
    streamed, length = sse.is_stream(incoming.headers), incoming.headers.get("content-length", "0")
    if not streamed and (stream or (length.isdecimal() and 0 < int(length) <= _WHOLE_BYTES) or incoming.status == 204):
        await writer.whole(incoming.status, head, await body_of(incoming))
        return
    try:
        await writer.start(incoming.status, head | {"x-accel-buffering": "no"} if streamed else head)
        async for chunk in incoming.chunks():
            await writer.write(chunk)
        await writer.end()
    except RefusedError as error:
        if stream:
            await writer.end(b"\n\n" + stream.end_broken(error))
    finally:
        await incoming.close()


def with_named_models(listing: bytes, names: list[str], wire: WireFormat) -> bytes:
    listed = sse.payload_of(listing.lstrip())
    data = listed["data"] if isinstance(listed.get("data"), list) else []
    others = [entry for entry in data if not (isinstance(entry, dict) and entry.get("id") in names)]
    named = [wire.model_entry(name) for name in names]
    return dumps((listed or {"object": "list", "has_more": False}) | {"data": [*named, *others]})
