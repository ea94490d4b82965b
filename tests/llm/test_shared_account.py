"""The operator's provider key gives a caller inference and their own objects, and no more of the account."""

import pytest
from aiohttp import web

from tests.support.speakers import ResponsesSpeaker


@pytest.fixture
async def secrets(create_key):
    return [await create_key("chat", tenant) for tenant in ("ann", "bob")]


async def found(request):
    return web.json_response({"id": "conv_1"})


async def status(proxy, secret, method, route, body=None):
    return (await proxy.request(method, f"/v1/{route}", body, headers={"authorization": f"Bearer {secret}"})).status


async def test_only_inference_is_reached_unless_the_operator_opens_more(secrets, start_proxy, upstream):
    closed = await start_proxy(upstream_key="sk-operator")
    opened = await start_proxy(upstream_key="sk-operator", open_routes=["files"])
    routes = ("files", "files/f/content", "batches", "fine_tuning/jobs", "chat/completions", "messages/batches")
    upstream.routes |= {f"/v1/{route}": found for route in (*routes, "embeddings")}
    assert {await status(closed, secrets[0], "GET", route) for route in routes} == {403}
    assert upstream.requests == []
    assert await status(closed, secrets[0], "POST", "embeddings", {"model": "m"}) == 200
    assert [await status(opened, secrets[0], "GET", route) for route in routes[:3]] == [200, 200, 403]


@pytest.mark.parametrize("mode", ["enforce", "off"])
@pytest.mark.parametrize("stream", [False, True])
async def test_a_stored_response_is_its_makers_alone(secrets, start_proxy, upstream, mode, stream):
    proxy, (ann, bob) = await start_proxy(upstream_key="sk-operator", mode=mode), secrets
    user = ResponsesSpeaker(proxy, key=ann, stream=stream)
    await user.say("Hello.")
    name, item = user.last.id, {"type": "item_reference", "id": user.last.output[-1].id}
    upstream.routes |= {f"/v1/responses/{name}": found, "/v1/conversations": found}
    assert await status(proxy, ann, "POST", "conversations", {}) == 200
    go_on = {"model": "model", "input": [{"role": "user", "content": "Go on."}]}
    for call in [
        ("GET", f"responses/{name}"),
        ("DELETE", f"responses/{name}"),
        ("POST", "responses", go_on | {"previous_response_id": name}),
        ("POST", "responses", go_on | {"conversation": "conv_1"}),
        ("POST", "responses", go_on | {"input": [item, *go_on["input"]]}),
    ]:
        assert [await status(proxy, secret, *call) for secret in (bob, ann)] == [404, 200], call
