"""Tokens that open one session to a browser for a short time. As with a key, only a hash is kept."""

import secrets
import time
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

from givens.service.keys import PREFIX, Keyring, hashed
from givens.service.ports import Caller, SessionKey

TokenRole: TypeAlias = Literal["read", "edit"]

TOKEN_PREFIX = f"{PREFIX}token-"


@dataclass(frozen=True, slots=True)
class Token:
    hash: str
    session: SessionKey
    tenant: str
    role: TokenRole
    access_key: str | None
    """The id of the key that made it."""
    expires: float


class TokenStore(Protocol):
    async def add(self, token: Token) -> None: ...

    async def find(self, name: str) -> Token | None:
        """By its hash. A token is erased with its session."""


class Tokens:
    def __init__(self, store: TokenStore, keyring: Keyring) -> None:
        self._store, self._keyring = store, keyring

    async def issue(self, session: SessionKey, caller: Caller, role: TokenRole, seconds: float) -> tuple[str, float]:
        """The secret, and when it expires."""
        secret, expires = TOKEN_PREFIX + secrets.token_hex(24), time.time() + seconds
        await self._store.add(Token(hashed(secret), session, caller.tenant, role, caller.access_key, expires))
        return secret, expires

    async def find(self, secret: str) -> Token | None:
        token = await self._store.find(hashed(secret))
        return token if token and self.holds(token) else None

    def holds(self, token: Token) -> bool:
        return time.time() < token.expires and not self._keyring.is_revoked(token.access_key)
