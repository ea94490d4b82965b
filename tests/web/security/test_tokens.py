"""A session's token opens that session's ledger, and nothing else."""

import time
from types import SimpleNamespace

import pytest

from givens.service.keys import hashed
from tests.support.fields import SCHEMA
from tests.support.operations import CHAT, HELLO, bearer, until
from tests.support.upstream import turn

PATH = "/api/sessions/chat"
ELSEWHERE = {"Origin": "https://shop.example", "Sec-Fetch-Site": "cross-site"}


@pytest.fixture
async def shop(create_key, start_proxy):
    key = await create_key("admin", "shop")
    proxy = await start_proxy()

    async def call(secret, method, path, body=None):
        return await proxy.request(method, path, body, headers=bearer(secret) | ({} if secret == key else ELSEWHERE))

    async def token(role, **more):
        return (await call(key, "POST", f"{PATH}/tokens", {"role": role} | more)).json["token"]

    for session in ("chat", "other"):
        chat = proxy.conversation(session, system="The secret rule.", headers=bearer(key))
        await chat.say("Book a table.", turn("goal"))
        await chat.say("By the window.", turn("condition"))
    return SimpleNamespace(proxy=proxy, key=key, call=call, token=token)


async def test_a_token_reads_its_own_session_from_any_origin_and_never_a_prompt(shop):
    token = await shop.token("read")
    for part in ("ledger", "fields", "recap", "stream?seconds=0&after=0"):
        answer = await shop.call(token, "GET", f"{PATH}/{part}")
        assert (answer.status, answer.headers["access-control-allow-origin"]) == (200, "*")
        assert not any(text in answer.body for text in (b"secret rule", b"event: entry"))
    assert (await shop.proxy.request("GET", f"{PATH}/stream?seconds=0&token={token}", headers=ELSEWHERE)).status == 200
    assert (await shop.proxy.request("GET", f"{PATH}/ledger", headers=ELSEWHERE)).status == 403

    closed = [("GET", f"{PATH}{part}") for part in ("", "/brief", "/turns", "/events", "/export", "/bill")]
    closed += [("GET", path) for path in ("/api/sessions", "/api/sessions/other/ledger", "/api/stats", "/metrics", "/")]
    closed += [("POST", CHAT), ("POST", f"{PATH}/tokens"), ("PUT", f"{PATH}/fields"), ("DELETE", PATH)]
    editing = await shop.token("edit")
    assert {(await shop.call(editing, *call, HELLO)).status for call in closed} == {403}
    assert (await shop.call(token, "POST", f"{PATH}/items", {"status": "confirmed", "text": "A."})).status == 403


async def test_an_edit_token_does_what_the_user_could_type_and_no_more(shop):
    async def status(item, **change):
        return (await shop.call(token, "PATCH", f"{PATH}/items/{item['id']}", change)).status

    token = await shop.token("edit")
    guests = (await shop.call(shop.key, "PUT", f"{PATH}/fields", SCHEMA)).json["questions"]["guests"]
    rule = (await shop.call(shop.key, "POST", f"{PATH}/items", {"status": "confirmed", "text": "No refunds."})).json
    said = (await shop.call(token, "GET", f"{PATH}/ledger")).json["confirmed"][1]
    for item in (guests, rule):
        for change in ({"status": "withdrawn"}, {"blocking": False}, {"text": "Other."}, {"status": "assumption"}):
            assert await status(item, **change) == 403, (item["text"], change)
    assert [await status(guests, status="confirmed", text=text) for text in ("2", "3", "99")] == [200, 200, 422]
    assert await status(guests, status="withdrawn") == 403
    assert [await status(said, text=text) for text in ("By the door.", "By the bar.")] == [200, 200]

    new = {"status": "confirmed", "text": "No nuts."}
    for more in ({"status": "unconfirmed", "blocking": True}, {"checks": [{"kind": "json"}]}):
        assert (await shop.call(token, "POST", f"{PATH}/items", new | more)).status == 403
    added = (await shop.call(token, "POST", f"{PATH}/items", new)).json
    assert b"No nuts." in (await shop.call(shop.key, "GET", f"{PATH}/brief")).body
    assert await status(added, status="withdrawn") == 200


@pytest.mark.parametrize("end", ["time", "key", "session"])
async def test_a_token_dies_with_its_time_its_key_or_its_session(shop, keys, monkeypatch, end):
    async def is_refused():
        return (await shop.call(token, "GET", f"{PATH}/ledger")).status == 401

    token = await shop.token("read", seconds=60)
    assert not await is_refused()
    if end == "time":
        monkeypatch.setattr("givens.service.tokens.time", SimpleNamespace(time=lambda: time.time() + 61))
    elif end == "key":
        await keys.revoke(next(key.id for key in await keys.all() if key.hash == hashed(shop.key)))
    else:
        for method in ("DELETE", "PUT"):
            await shop.call(shop.key, method, PATH)
    await until(is_refused)
