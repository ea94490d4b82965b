"""Who is calling, and whose sessions they can reach."""

from hashlib import sha256
from ipaddress import ip_address
from typing import Annotated

from fastapi import Depends, Request

from givens.service.ports import Caller


async def chat_caller(request: Request) -> Caller:
    key = _key_of(request)
    return Caller(owner=sha256(key.encode()).hexdigest()[:32], provider_key=key) if key else Caller()


async def rest_caller(request: Request) -> Caller:
    """With a provider key, that key's sessions. With none, from this machine, all of them."""
    if _key_of(request) is None and _is_local(request):
        return Caller(sees_all=True)
    return await chat_caller(request)


Reader = Annotated[Caller, Depends(rest_caller)]
Editor = Annotated[Caller, Depends(rest_caller)]


def _key_of(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return (token.strip() if scheme.lower() == "bearer" else "") or request.headers.get("x-api-key") or None


def _is_local(request: Request) -> bool:
    try:
        return request.client is not None and ip_address(request.client.host).is_loopback
    except ValueError:
        return False
