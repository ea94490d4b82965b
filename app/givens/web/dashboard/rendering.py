"""Templates, and pages for what goes wrong."""

import asyncio
from functools import cache, partial
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from givens.core.chat import messages
from givens.core.text.jsontext import printable
from givens.service.errors import RefusedError
from givens.web.dashboard import formats, words
from givens.web.security.access import may_edit, signed_in


def page(request: Request, template: str, status: int = 200, **context: Any) -> Response:
    common = {"request": request, "may_edit": may_edit(request), "key": signed_in(request)}
    return HTMLResponse(printable(_environment().get_template(template).render(common | context)), status)


async def long_page(request: Request, template: str, **context: Any) -> Response:
    """For one that grows with a session, and would hold up the proxy's clients."""
    return await asyncio.to_thread(partial(page, request, template, **context))


def error_page(request: Request, refusal: RefusedError) -> Response:
    return page(request, "error.html", refusal.status, refusal=refusal)


def link(path: str, *queries: dict[str, Any], **more: Any) -> str:
    """Later values win, and None takes one out."""
    merged = {name: value for query in (*queries, more) for name, value in query.items()}
    query = urlencode({name: value for name, value in merged.items() if value not in (None, "")}, errors="replace")
    return f"{path}?{query}" if query else path


def compile_templates() -> None:
    for name in _environment().list_templates():
        _environment().get_template(name)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("givens.web.dashboard"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"link": link, "words": words}
    environment.filters |= formats.FILTERS | {
        "text_of": messages.text_of,
        "calls_of": messages.calls_of,
        "attachments_of": messages.attachments_of,
    }
    return environment
