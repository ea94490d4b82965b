"""Deliver the outbox to one receiver: at least once, in any order, signed as Standard Webhooks says."""

import asyncio
import random
import time
from datetime import UTC, datetime

import aiohttp
from standardwebhooks.webhooks import Webhook as Signer

from givens.core.text.jsontext import dumps
from givens.service.errors import ClashError, StoreError
from givens.service.log import log
from givens.service.webhooks import Outbox, Webhook
from givens.settings.webhooks import Receiver

_POLL_SECONDS = 0.3
_ANSWER_SECONDS = 10
_LEASE_SECONDS = 15
_AT_ONCE = 16
_LONGEST_PAUSE = 3600
_GIVE_UP_SECONDS = 3 * 86_400


async def deliver(outbox: Outbox, name: str, receiver: Receiver) -> None:
    """Runs until it is cancelled. Every worker may run it."""

    async def attempt(webhook: Webhook) -> bool:
        if failure := await _post(http, receiver, webhook):
            expired = time.time() > webhook.created_at + _GIVE_UP_SECONDS
            log.warning("webhook_dropped" if expired else "webhook_failed", receiver=name, detail=failure)
            if not expired:
                pause = min(2 ** (webhook.attempts - 1), _LONGEST_PAUSE) * random.uniform(0.75, 1)
                await outbox.postpone(webhook, pause, failure)
                return False
        await outbox.remove(webhook)
        return not failure

    timeout = aiohttp.ClientTimeout(total=_ANSWER_SECONDS)
    async with aiohttp.ClientSession(timeout=timeout, cookie_jar=aiohttp.DummyCookieJar(), trust_env=True) as http:
        while True:
            outcomes: list[bool | BaseException] = []
            try:
                due = await outbox.take(name, _AT_ONCE, _LEASE_SECONDS)
                # One that cannot be marked is tried again when its lease ends.
                outcomes = await asyncio.gather(*map(attempt, due), return_exceptions=True)
            except (StoreError, ClashError) as error:
                log.warning("outbox_unavailable", detail=str(error))
            if outcomes.count(True) < _AT_ONCE:
                await asyncio.sleep(_POLL_SECONDS)


async def _post(http: aiohttp.ClientSession, receiver: Receiver, webhook: Webhook) -> str | None:
    """Why it failed, if it did. The address may hold a secret, so it is not named."""
    body, now = dumps(webhook.payload), datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": webhook.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Signer(receiver.signing_secret).sign(webhook.id, now, body.decode()),
    }
    try:
        async with http.post(str(receiver.url), data=body, headers=headers, allow_redirects=False) as response:
            return None if response.status // 100 == 2 else f"it answered with status {response.status}"
    except TimeoutError:
        return "it did not answer in time"
    except aiohttp.ClientError:
        return "it cannot be reached"
