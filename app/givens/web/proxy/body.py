"""A request's body as a JSON object. A large one is parsed off the event loop."""

from collections.abc import Callable
from functools import partial

from givens.core.text.jsontext import LARGE_JSON, loads
from givens.formats.base import Body
from givens.service.errors import RefusedError, too_many_items
from givens.service.offload import run
from givens.web.proxy.passthrough import ClientRequest

_ATTACHMENTS = ("file", "image_url", "input_audio", "image", "document", "input_file", "input_image")


async def parsed(original: ClientRequest, max_items: int) -> Body:
    large = len(original.raw) > LARGE_JSON
    # The parser lets other threads run only while it calls Python code.
    return await run(partial(_object, original, _counter(max_items) if large else None), heavy=large)


def _counter(max_items: int) -> Callable[[Body], Body]:
    """Each attachment becomes an item, so one too many ends the parsing."""
    seen = 0

    def count(value: Body) -> Body:
        nonlocal seen
        seen += value.get("type") in _ATTACHMENTS
        if seen > max_items:
            raise too_many_items(max_items)
        return value

    return count


def _object(original: ClientRequest, each_object: Callable[[Body], Body] | None) -> Body:
    if original.headers.get("content-encoding", "identity").lower() != "identity":
        raise RefusedError(415, "unsupported_encoding", "The request's body must be plain, gzip or zstd.")
    try:
        body = loads(original.raw, each_object)
    except ValueError as error:
        raise RefusedError(400, "invalid_json", f"The request's body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise RefusedError(400, "invalid_json", "The request's body must be a JSON object.")
    return body
