"""Routes that hold no conversation are relayed."""

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from tests.support.requests import asking
from tests.support.speakers import MessagesSpeaker
from tests.support.upstream import FakeUpstream


async def echo(request):
    seen = {"method": request.method, "url": request.raw_path, "type": request.headers.get("content-type")}
    return web.json_response(seen | {"body": (await request.read()).decode("latin-1")})


async def test_method_path_query_and_body_go_on_unchanged(proxy, upstream):
    for method, path, data in (
        ("POST", "/v1/embeddings", b'{"model": "e",  "input": "x"}'),
        ("GET", "/v1/models/org%2Fname:7b", None),
        ("GET", "/v1/files?after=a%26b&ids[]=1&ids[]=2", None),
        ("DELETE", "/v1/responses/resp_1", None),
        ("GET", "/v1/chat/completions", None),
    ):
        url = URL(proxy.url + path, encoded=True)
        upstream.routes[url.path] = echo
        async with proxy.http.request(method, url, data=data) as answer:
            seen = await answer.json()
        assert (seen["method"], seen["url"], seen["body"]) == (method, path, (data or b"").decode())


async def test_an_upload_and_a_binary_download_arrive_whole(proxy, upstream):
    sound = bytes(range(256)) * 6000

    async def transcribe(request):
        form = await request.post()
        return web.json_response({"text": f"{form['model']} {form['file'].file.read() == sound}"})

    async def speak(request):
        return web.Response(body=sound, content_type="audio/mpeg")

    upstream.routes |= {"/v1/audio/transcriptions": transcribe, "/v1/audio/speech": speak}
    audio = proxy.client.audio
    assert (await audio.transcriptions.create(model="ears", file=("a.wav", sound))).text == "ears True"
    assert (await audio.speech.create(model="voice", input="Hi", voice="alloy")).content == sound


async def test_a_download_that_breaks_off_does_not_look_finished(proxy, upstream):
    async def half(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"half")
        request.transport.close()
        return response

    upstream.routes["/v1/files/1/content"] = half
    with pytest.raises(aiohttp.ClientPayloadError):
        await proxy.request("GET", "/v1/files/1/content")


async def test_tokens_are_counted_with_anthropics_headers(proxy, upstream):
    async def count(request):
        return web.json_response({"input_tokens": len(request.headers["anthropic-version"])})

    upstream.routes["/v1/messages/count_tokens"] = count
    counted = await MessagesSpeaker(proxy).client.messages.count_tokens(model="model", messages=[])
    assert counted.input_tokens == len("2023-06-01")


async def test_no_path_leads_out_of_the_base_url_or_round_the_gate(proxy, upstream):
    escapes = ["../admin", "a/../../admin", "%2e%2e/admin", "a/..%2f..%2fadmin", "%252e%252e/admin", "..;/admin"]
    escapes += ["..%5cadmin", "/admin", "a%00", "%2525252e%2525252e/admin", ""]
    for path in (*escapes, "chat//completions", "chat/completions/", "./messages", "Responses", "v1/messages"):
        async with proxy.http.post(URL(f"{proxy.url}/v1/{path}", encoded=True), json=asking("messages")) as answer:
            assert answer.status == 404, path
            assert (await answer.json())["error"]["message"]
    assert upstream.requests == []


async def test_named_models_are_listed_and_lead_to_their_own_server(start_proxy, upstream):
    async with FakeUpstream().serve() as other:
        other.routes["/v1/embeddings"] = echo
        proxy = await start_proxy(models={"mine": {"url": other.url, "model": "theirs"}})

        assert [model.id async for model in proxy.client.models.list()] == ["mine", "model"]
        assert (await proxy.client.models.retrieve("mine")).id == "mine"
        answer = await proxy.request("POST", "/v1/embeddings", {"model": "mine", "input": "x"})
        assert answer.json["body"] == '{"model":"theirs","input":"x"}'
