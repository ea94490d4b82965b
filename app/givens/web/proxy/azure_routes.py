"""Azure's paths, as other names for those under `/v1`. All that follows, the guard included, sees only the latter."""

import re
from urllib.parse import unquote

from starlette.types import ASGIApp, Receive, Scope, Send

DEPLOYMENT = "givens.deployment"
"""Where the name of the deployment is left in the ASGI scope."""

_AZURE = re.compile(rb"/openai/(?:v1/|deployments/([^/]+)/)?(.*)", re.DOTALL)


class AzureRoutes:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (found := _AZURE.fullmatch(scope["raw_path"])):
            raw = b"/v1/" + found[2]
            deployment = unquote(found[1]) if found[1] else None
            scope = {**scope, "raw_path": raw, "path": unquote(raw), DEPLOYMENT: deployment}
        await self._app(scope, receive, send)
