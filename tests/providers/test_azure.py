"""Azure's SDK, in front of Azure and of a server in OpenAI's own layout."""

import openai
import pytest
from aiohttp import web

from givens.llm.azure import path_at
from givens.llm.targets import Target
from givens.service.ports import Call
from givens.service.upstream import Outgoing
from tests.support.speakers import ChatSpeaker, MessagesSpeaker, ResponsesSpeaker, _http
from tests.support.stories import block_restart_pass
from tests.support.strict.servers import Azure, OpenAI
from tests.support.upstream import CHAT

VERSION = "2025-04-01-preview"


def on_azure(speaker, **login):
    class OnAzure(speaker):
        def connect(self, url, api_key, **options):
            options |= login or {"api_key": api_key}
            return openai.AsyncAzureOpenAI(
                azure_endpoint=url, api_version=VERSION, http_client=_http(openai), **options
            )

    return OnAzure


@pytest.mark.parametrize("provider", [Azure])
@pytest.mark.parametrize(
    ("speaker", "login", "settings", "header"),
    [
        (ChatSpeaker, {}, {}, {"api-key": "sk-test"}),
        (ResponsesSpeaker, {"azure_ad_token": "eyJ.token"}, {}, {"authorization": "Bearer eyJ.token"}),
        (ChatSpeaker, {}, {"upstream_key": "own-key"}, {"api-key": "own-key"}),
    ],
)
async def test_a_conversation_and_its_analyst_reach_their_deployments(
    start_proxy, upstream, speaker, login, settings, header
):
    proxy = await start_proxy(upstream=f"{upstream.root}/openai", **settings)
    await block_restart_pass(on_azure(speaker, **login)(proxy, stream=True), upstream)

    answers = f"deployments/model/{CHAT}" if speaker is ChatSpeaker else "responses"
    assert set(upstream.paths) == {
        f"/openai/{path}?api-version={VERSION}" for path in (answers, f"deployments/analyst/{CHAT}")
    }
    for request in upstream.requests:
        assert {
            name: request.headers[name] for name in ("api-key", "authorization") if name in request.headers
        } == header


@pytest.mark.parametrize("provider", [Azure])
async def test_a_bridged_request_keeps_the_api_version(start_proxy, upstream):
    proxy = await start_proxy(upstream=f"{upstream.root}/openai", upstream_key="own-key")
    await block_restart_pass(MessagesSpeaker(proxy, extra_query={"api-version": VERSION}), upstream)


@pytest.mark.parametrize("provider", [OpenAI])
async def test_every_route_leads_to_one_ledger_and_the_path_names_the_model(proxy, upstream):
    said, headers = [], {"api-key": "sk-test", "x-session-id": "chat"}
    for number, path in enumerate(("/openai/deployments/my%20model", "/openai/v1", "/v1")):
        said.append({"role": "user", "content": f"Point {number}."})
        body = {"messages": said} | ({"model": "model"} if number else {})
        answer = await proxy.request("POST", f"{path}/{CHAT}", body, headers=headers)
        said.append(answer.json["choices"][0]["message"])
    assert [body["model"] for body in upstream.answered] == ["my model", "model", "model"]
    assert upstream.headers[0]["authorization"] == "Bearer sk-test"
    assert await proxy.conversation().texts() == ["Point 0.", "Point 1.", "Point 2."]


@pytest.mark.parametrize("provider", [Azure])
async def test_other_routes_are_relayed_and_none_leads_out_of_the_base(start_proxy, upstream):
    async def embed(request):
        return web.json_response({"data": [{"embedding": [0.5], "index": 0, "object": "embedding"}]})

    upstream.routes["/v1/embeddings"] = embed
    proxy = await start_proxy(upstream=f"{upstream.root}/openai")
    client = on_azure(ChatSpeaker)(proxy).client.with_options(_extra_kwargs={"_strict_response_validation": False})
    assert (await client.embeddings.create(model="small", input="x")).data[0].embedding == [0.5]
    body = {"model": "..", "input": "x"}
    assert (await proxy.request("POST", f"/openai/embeddings?api-version={VERSION}", body)).status == 400
    assert upstream.paths == [f"/openai/deployments/small/embeddings?api-version={VERSION}"]


@pytest.mark.parametrize(("version", "kept"), [(VERSION, ""), ("preview", "?api-version=preview")])
def test_the_v1_api_gets_no_dated_version(version, kept):
    outgoing = Outgoing(f"{CHAT}?api-version={version}", b"", "model", Call("", "model"))
    assert path_at(Target("model", "https://team.openai.azure.com/openai/v1"), outgoing) == CHAT + kept
