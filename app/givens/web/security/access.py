"""Who is calling, what they may do, and whose sessions they reach. `middleware.py` asks this of every request."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal, TypeAlias

from fastapi import Depends, Request
from starlette.requests import cookie_parser
from starlette.types import Scope

from givens.formats.registry import KEY_HEADERS
from givens.service.errors import RefusedError
from givens.service.keys import PREFIX, AccessKey, Keyring, Role, hashed
from givens.service.ports import DEFAULT_TENANT, Caller
from givens.service.tokens import Token
from givens.settings import Settings
from givens.web.security.cross_site import is_loopback, may_be_rebound

Right: TypeAlias = Literal["chat", "read", "edit", "monitor"]

COOKIE = "givens_key"
PAYING_KEY = "x-givens-provider-key"
"""A provider's key that pays for the calls to the upstream, and has no say in whose sessions are in reach."""
VISITOR = "givens.visitor"
"""Where the guard leaves its finding in the ASGI scope."""

_RIGHTS: dict[Role, tuple[Right, ...]] = {
    "chat": ("chat",),
    "read": ("read", "monitor"),
    "admin": ("chat", "read", "edit", "monitor"),
}


@dataclass(frozen=True, slots=True)
class Visitor:
    caller: Caller
    key: AccessKey | None
    """None while the proxy has no keys."""
    oversees: bool
    """They may see the sessions of all who share their tenant."""
    token: Token | None = None

    def may(self, right: Right) -> bool:
        if self.token:
            return right in ("read", self.token.role)
        if self.key is None:
            return True
        # Metrics count every tenant's turns, so they belong to the operator's own.
        return right in _RIGHTS[self.key.role] and (right != "monitor" or self.key.tenant == DEFAULT_TENANT)

    def require(self, right: Right) -> None:
        if not self.may(right):
            roles = " or ".join(role for role, rights in _RIGHTS.items() if right in rights)
            tenant = f" in the tenant {DEFAULT_TENANT}" if right == "monitor" else ""
            raise RefusedError(403, "forbidden", f"This needs an access key with the role {roles}{tenant}.")


def right_for(method: str, path: str) -> Right:
    if path.startswith("/v1/"):
        return "chat"
    if path.rstrip("/") == "/metrics":
        return "monitor"
    return "read" if method in ("GET", "HEAD") else "edit"


async def identify(scope: Scope, headers: Mapping[str, str], keyring: Keyring, settings: Settings) -> Visitor:
    """Raises RefusedError."""
    secret, provider_key = credentials(headers)
    caller = Caller(owner=hashed(provider_key)[:32], provider_key=provider_key) if provider_key else Caller()
    if provider_key:
        named = (name for name in KEY_HEADERS if headers.get(name) == provider_key)
        caller = replace(caller, key_header=next(named, "authorization"))
    # An access key that was pasted there by mistake must not reach a provider.
    if (paying := headers.get(PAYING_KEY)) and not paying.startswith(PREFIX):
        caller = replace(caller, provider_key=paying)
    in_use = await keyring.in_use()
    if in_use and secret is None:
        secret = cookie_parser(headers.get("cookie", "")).get(COOKIE)
    if secret is not None:
        if key := await keyring.find(secret):
            return Visitor(replace(caller, tenant=key.tenant, access_key=key.id), key, oversees=True)
        why = "" if in_use else " This proxy's database has no keys, so it was made for another database."
        raise RefusedError(401, "invalid_api_key", f"The Givens access key is unknown or revoked.{why}")
    if in_use:
        message = "This proxy needs a Givens access key: send it as the API key, or in X-Givens-Key."
        raise RefusedError(401, "invalid_api_key", message)

    local = bool(scope.get("client")) and is_loopback(scope["client"][0])
    if not (local or settings.allow_no_keys):
        raise RefusedError(
            401, "invalid_api_key", "This proxy has no access keys yet, and serves only its own machine."
        )
    if may_be_rebound(headers.get("host", ""), settings.allowed_hosts):
        raise RefusedError(403, "unknown_host", "With no access keys, a domain name must be listed in allowed_hosts.")
    return Visitor(caller, None, oversees=local)


def credentials(headers: Mapping[str, str]) -> tuple[str | None, str | None]:
    """The access key and the provider's key."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    secret, provider_key = headers.get("x-givens-key") or None, None
    for value in (
        token.strip() if scheme.lower() == "bearer" else "",
        *(headers.get(name, "") for name in KEY_HEADERS),
    ):
        if value.startswith(PREFIX):
            secret = secret or value
        elif value:
            provider_key = provider_key or value
    return secret, provider_key


async def chat_caller(request: Request) -> Caller:
    return _visitor(request).caller


async def rest_caller(request: Request) -> Caller:
    """With a provider key, that key's sessions. With none, the whole tenant's, if the caller oversees it."""
    visitor = _visitor(request)
    return replace(visitor.caller, sees_all=visitor.oversees and visitor.caller.owner == Caller().owner)


Known = Annotated[Caller, Depends(rest_caller)]
"""The guard has checked that they may read, and for any method but GET that they may edit."""


def may_edit(request: Request) -> bool:
    return VISITOR in request.scope and _visitor(request).may("edit")


def may_monitor(request: Request) -> bool:
    return _visitor(request).may("monitor")


def token_of(request: Request) -> Token | None:
    return _visitor(request).token


def signed_in(request: Request) -> AccessKey | None:
    return _visitor(request).key if VISITOR in request.scope else None


def _visitor(request: Request) -> Visitor:
    visitor: Visitor = request.scope[VISITOR]
    return visitor
