"""Access keys. A key is random enough for a plain hash to protect it, and only that hash is kept."""

import asyncio
import secrets
import time
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal, Protocol, TypeAlias

from givens.service.errors import StoreError

Role: TypeAlias = Literal["chat", "read", "admin"]

PREFIX = "givens-"
"""It tells an access key from a provider's."""
_REFRESH_SECONDS = 0.5
_SHORTEST_PAUSE = 0.05


@dataclass(frozen=True, slots=True)
class AccessKey:
    id: str
    hash: str
    tenant: str
    role: Role
    name: str
    created_at: float
    revoked_at: float | None = None


def new_key(tenant: str, role: Role, name: str = "") -> tuple[str, AccessKey]:
    """The secret, which is shown once, and what is stored."""
    key_id = secrets.token_hex(5)
    secret = f"{PREFIX}{key_id}-{secrets.token_hex(24)}"
    return secret, AccessKey(key_id, hashed(secret), tenant, role, name, time.time())


def hashed(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


class KeyStore(Protocol):
    async def all(self) -> list[AccessKey]: ...

    async def stamp(self) -> Hashable:
        """Changes whenever a key is created or revoked."""


class Keyring:
    """Every key, in memory, so that a request costs no query and is still served while the database is down."""

    def __init__(self, store: KeyStore) -> None:
        self._store = store
        self._keys: dict[str, AccessKey] = {}
        self._stamp: Hashable = None
        self._tried_at = float("-inf")
        self._behind = False
        self._lock = asyncio.Lock()

    async def in_use(self) -> bool:
        """Whether a key was ever created. Revoking the last one does not open the proxy again."""
        if self._stamp is None:
            await self.refresh()
            if self._stamp is None:
                raise StoreError("The access keys have not been read yet.")
        return bool(self._keys)

    async def find(self, secret: str) -> AccessKey | None:
        """Raises StoreError if the key may be a new one, and the database cannot say."""
        name = hashed(secret)
        if name not in self._keys and secret.startswith(PREFIX):
            await self.refresh()
            if self._behind and name not in self._keys:
                raise StoreError("The access key cannot be checked, since the database does not answer.")
        key = self._keys.get(name)
        return key if key and key.revoked_at is None else None

    def is_revoked(self, key_id: str | None) -> bool:
        return any(key.id == key_id and key.revoked_at is not None for key in self._keys.values())

    async def refresh(self) -> None:
        """Callers share one query, so a flood of wrong keys does not become a flood of queries."""
        asked_at = time.monotonic()
        async with self._lock:
            if self._tried_at >= asked_at:
                return
            await asyncio.sleep(max(0, self._tried_at + _SHORTEST_PAUSE - time.monotonic()))
            self._tried_at = time.monotonic()
            # It stays set if the caller hangs up, so that those who share this query do not trust it.
            self._behind = True
            with suppress(StoreError):
                if (stamp := await self._store.stamp()) != self._stamp:
                    self._keys, self._stamp = {key.hash: key for key in await self._store.all()}, stamp
                self._behind = False

    async def follow(self) -> None:
        """Runs until it is cancelled."""
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            await self.refresh()
