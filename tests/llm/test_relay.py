"""Retries, keys and formats on the way to the upstream."""

import asyncio
import time
from contextlib import AsyncExitStack

import pytest

from givens.core.text.jsontext import dumps
from givens.llm.relay import Relay
from givens.service.errors import RefusedError
from givens.service.ports import Call
from givens.service.upstream import CHAT, FormatUnsupportedError, Outgoing, body_of
from givens.settings import load_settings
from tests.support.requests import asking, failing


@pytest.fixture
async def relay(upstream):
    async with AsyncExitStack() as stack:

        def start(**settings):
            made = Relay(load_settings(upstream=upstream.url, **settings))
            stack.push_async_callback(made.close)

            async def send(path=CHAT, headers=None):
                call = Call("s", "model", "client")
                incoming = await made.send(Outgoing(path, dumps(asking(path)), "model", call, headers or {}))
                await body_of(incoming)
                return incoming.status

            return send

        yield start


@pytest.mark.parametrize(
    ("failures", "status", "calls"),
    [
        ([failing(503)], 200, 2),
        ([failing(429), failing(500), failing(502)], 502, 3),
        ([failing(400)], 400, 1),
        ([failing(404)], 404, 1),
        ([failing(429, {"retry-after": "30"})], 429, 1),
        ([failing(429, {"retry-after-ms": "30000"})], 429, 1),
        ([failing(500, {"x-should-retry": "false"})], 500, 1),
        ([failing(307, {"location": "/v1/elsewhere"})], 307, 1),
    ],
)
async def test_only_a_failure_that_may_pass_soon_is_retried(relay, upstream, failures, status, calls):
    upstream.replies.extend(failures)
    assert (await relay(retries=2)(), len(upstream.requests)) == (status, calls)


async def test_a_wait_in_milliseconds_is_honoured_before_one_in_seconds(relay, upstream):
    upstream.replies.append(failing(429, {"retry-after-ms": "400", "retry-after": "30"}))
    started = time.monotonic()
    assert await relay(retries=1)() == 200
    assert time.monotonic() - started >= 0.4


async def test_a_request_that_creates_something_is_sent_once(relay, upstream):
    upstream.routes["/v1/batches"] = failing(500)
    assert (await relay(retries=2)("batches"), len(upstream.requests)) == (500, 1)


async def test_a_silent_upstream_times_out_and_is_not_asked_again(relay, upstream):
    upstream.replies.append(lambda request, body: asyncio.sleep(30))
    with pytest.raises(RefusedError, match="did not answer in time") as raised:
        await relay(upstream_timeout=0.3)()
    assert (raised.value.status, len(upstream.requests)) == (504, 1)


async def test_the_clients_key_and_account_go_on_unless_the_proxy_has_its_own(relay, upstream):
    account = {"openai-project": "mine"}
    await relay()(headers=account)
    await relay(upstream_key="own")(headers=account)
    await relay(upstream_key="own")("messages")
    assert [
        (sent["authorization"], sent.get("x-api-key"), sent.get("openai-project")) for sent in upstream.headers
    ] == [
        ("Bearer client", None, "mine"),
        ("Bearer own", None, None),
        ("Bearer own", "own", None),
    ]


async def test_a_missing_format_is_found_out_once_or_taken_from_the_settings(relay, upstream):
    upstream.speaks = {CHAT}
    learning, told = relay(), relay(upstream_formats=["chat"])
    for send in (learning, learning, told):
        with pytest.raises(FormatUnsupportedError):
            await send("responses")
        assert len(upstream.requests) == 2
