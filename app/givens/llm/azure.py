"""Where Azure OpenAI differs from OpenAI: the path of a deployment, `api-version`, and the header for the key."""

import re
from urllib.parse import quote, urlsplit

from givens.llm.targets import Target
from givens.service.errors import RefusedError
from givens.service.upstream import Outgoing

KEY_HEADER = "api-key"
_HOSTS = (".azure.com", ".azure.us", ".azure.cn")
_PER_DEPLOYMENT = ("chat/completions", "completions", "embeddings", "audio/", "images/")
_DATED_VERSION = re.compile(r"api-version=\d{4}-")
_ENTRA_TOKEN = "eyJ"


def is_azure(url: str | None) -> bool:
    return (urlsplit(url or "").hostname or "").endswith(_HOSTS)


def path_at(target: Target, outgoing: Outgoing) -> str:
    """Below the target's base URL. Other providers' bases end alike, but their clients send no `api-version`."""
    if "api-version=" not in outgoing.path or not target.url:
        return outgoing.path
    route, _, query = outgoing.path.partition("?")
    if target.url.endswith("/openai") and route.startswith(_PER_DEPLOYMENT):
        if not target.model.strip(".") or "/" in target.model or "\\" in target.model:
            raise RefusedError(400, "invalid_value", "`model` must be the name of a deployment.", "model")
        return f"deployments/{quote(target.model, safe='', errors='replace')}/{outgoing.path}"
    if target.url.endswith("/openai/v1") and is_azure(target.url):
        # The v1 API refuses the dated versions that the Azure SDKs send.
        query = "&".join(pair for pair in query.split("&") if not _DATED_VERSION.match(pair))
    return f"{route}?{query}" if query else route


def with_key_header(credentials: dict[str, str], target: Target, outgoing: Outgoing) -> dict[str, str]:
    """Azure takes a key in `api-key` and a token as a bearer. Another server gets a client's `api-key` in both."""
    caller = outgoing.call.caller
    came_so = caller is not None and caller.key_header == KEY_HEADER
    if not target.key or not target.url or not (came_so or target.own_key):
        return credentials
    if "/openai" in target.url and (came_so or "api-version=" in outgoing.path or is_azure(target.url)):
        return credentials if target.own_key and target.key.startswith(_ENTRA_TOKEN) else {KEY_HEADER: target.key}
    return credentials if target.own_key else credentials | {KEY_HEADER: target.key}
