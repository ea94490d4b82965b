"""Templates, and pages for what goes wrong."""

from collections.abc import Callable, Coroutine
from functools import cache
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined

from givens.core.chat import messages
from givens.core.text.jsontext import printable
from givens.service.errors import RefusedError, StoreError
from givens.web.dashboard import formats, words
from givens.web.errors import as_refusal
from givens.web.security.access import may_edit, signed_in


def page(request: Request, template: str, status: int = 200, **context: Any) -> Response:
    common = {"request": request, "may_edit": may_edit(request), "key": signed_in(request)}
    return HTMLResponse(printable(_environment().get_template(template).render(common | context)), status)


class PageRoute(APIRoute):
    """Refuses with a page, since a person is reading."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_or_explain(request: Request) -> Response:
            try:
                return await handle(request)
            except (RefusedError, StoreError, RequestValidationError) as error:
                refusal = as_refusal(error)
                return page(request, "error.html", refusal.status, message=str(refusal))

        return handle_or_explain


def link(path: str, *queries: dict[str, Any], **more: Any) -> str:
    """Later values win, and None takes one out."""
    merged = {name: value for query in (*queries, more) for name, value in query.items()}
    query = urlencode({name: value for name, value in merged.items() if value not in (None, "")}, errors="replace")
    return f"{path}?{query}" if query else path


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
        "segment": lambda text: quote(text, safe=""),
        "text_of": messages.text_of,
        "calls_of": messages.calls_of,
        "attachments_of": messages.attachments_of,
    }
    return environment
