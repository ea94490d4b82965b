"""The analyst's call is made as the client's is."""

import json

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from givens.llm import litellm_client
from tests.support.requests import asking, failing, turns_of
from tests.support.speakers import ChatSpeaker, MessagesSpeaker, ResponsesSpeaker
from tests.support.stories import block_restart_pass
from tests.support.upstream import ANALYST, CHAT, FakeUpstream

OPENAI_ACCOUNT = {"OpenAI-Organization": "org-1", "OpenAI-Project": "proj-1", "OpenAI-Beta": "new=v1"}


async def test_the_account_goes_with_the_analyst_to_the_clients_server_and_to_no_other(start_proxy, upstream):
    options = {"headers": OPENAI_ACCOUNT, "extra_query": {"api-version": "preview"}}
    await ChatSpeaker(await start_proxy(), **options).say("Hi.")
    assert upstream.analysed
    for request in upstream.requests:
        assert {name: request.headers[name] for name in OPENAI_ACCOUNT} == OPENAI_ACCOUNT
        assert request.query_string == "api-version=preview"

    async with FakeUpstream().serve() as other:
        await ChatSpeaker(await start_proxy(models={ANALYST: {"url": other.url}}), **options).say("Hello.")
        sent = other.requests[0]
        assert [name for name in (*OPENAI_ACCOUNT, "authorization") if name in sent.headers] == []
        assert sent.query_string == ""


@pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")
async def test_anthropic_gets_the_workspace_the_betas_and_a_cache_mark(start_proxy, upstream):
    litellm_client._litellm()
    upstream.speaks = {"messages"}
    account = {"anthropic-workspace-id": "wrkspc_1", "anthropic-beta": "context-1m-2025-08-07,brand-new-2030-01-01"}
    proxy = await start_proxy(models={ANALYST: {"provider": "anthropic", "url": upstream.url}})
    await MessagesSpeaker(await start_proxy(), headers=account).say("Hi.")
    asked = [
        request.headers
        for request in upstream.requests
        if request.path == "/v1/messages" and request.content_length > 1000
    ]
    assert asked
    for headers in asked:
        assert headers["anthropic-workspace-id"] == "wrkspc_1"
        assert set(account["anthropic-beta"].split(",")) <= set(
            headers.getone("anthropic-beta").replace(" ", "").split(",")
        )

    await MessagesSpeaker(proxy).say("Hello.")
    assert upstream.analysed[-1]["system"][0]["cache_control"] == {"type": "ephemeral"}


@pytest.mark.parametrize(
    ("settings", "refusal"),
    [
        ({"upstream_formats": ["responses"]}, None),
        ({}, None),
        ({}, failing(404, message="This model is only supported in v1/responses and not in v1/chat/completions.")),
        ({}, failing(400, message="The chatCompletion operation does not work with the specified model.")),
    ],
)
async def test_the_analyst_runs_on_a_model_that_speaks_only_responses(start_proxy, upstream, settings, refusal):
    upstream.speaks = {"responses"}
    upstream.routes |= {f"/v1/{CHAT}": refusal} if refusal else {}
    await block_restart_pass(ResponsesSpeaker(await start_proxy(**settings)), upstream)

    assert {(body["store"], body["text"]["format"]["type"][:4]) for body in upstream.analysed} == {(False, "json")}
    # It is found out once: a call, a probe of the route, and the call again.
    assert sum(request.path.endswith(CHAT) for request in upstream.requests) <= 3


async def test_a_failure_gives_the_providers_reason_and_no_key(start_proxy, upstream):
    proxy = await start_proxy(upstream_key="opensesame")
    upstream.turn_readings.append(failing(403, message="The key opensesame (sk-ab***yz) may not\nuse this model."))
    with capture_logs() as logs:
        assert (await proxy.conversation().say("Hi.")).degraded == "analyst_unavailable"
    reason = "The upstream answered with status 403: The key [key] ([key]) may not use this model."
    assert reason in [line.get("detail") for line in logs]
    assert reason in json.dumps(await turns_of(proxy, 1))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("path", "speaks", "usage"),
    [
        (CHAT, CHAT, {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 80}}),
        ("responses", CHAT, {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 80}}),
        ("messages", CHAT, {"prompt_tokens": 100, "prompt_cache_hit_tokens": 80}),
        ("responses", "responses", {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 80}}),
        ("messages", "messages", {"input_tokens": 5, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 15}),
    ],
)
async def test_cached_tokens_are_counted_as_a_part_of_the_prompt(start_proxy, upstream, path, speaks, usage, stream):
    async def respond(request, body):
        message = {"role": "assistant", "content": "Hi."}
        if not stream:
            return web.json_response(upstream.formats[speaks].whole(message, body) | {"usage": usage})
        events = []
        for event in upstream.events(speaks, message, body):
            name, _, data = event.partition(b"data: ")
            payload = json.loads(data) if data.startswith(b"{") else None
            for holder in (payload, payload.get("message"), payload.get("response")) if payload else ():
                if holder and holder.get("usage") and len(holder["usage"]) > 1:
                    holder["usage"] = usage
            events.append(b"%sdata: %s\n\n" % (name, json.dumps(payload).encode()) if payload else event)
        return web.Response(body=b"".join(events), content_type="text/event-stream")

    upstream.speaks, proxy = {CHAT, speaks}, await start_proxy()
    upstream.replies.append(respond)
    options = {"stream_options": {"include_usage": True}} if stream and path == CHAT else {}
    await proxy.request("POST", f"/v1/{path}", asking(path, stream=stream, **options), headers={"x-session-id": "chat"})
    [tokens] = [record["tokens"] for record in await turns_of(proxy, 1)]
    assert (tokens["prompt"], tokens["cached"]) == (100, 80)
