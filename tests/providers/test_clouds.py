"""Bedrock and Vertex AI on loopback, with made-up credentials that the clouds' own libraries sign with."""

import json
from urllib.parse import unquote

import pytest
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from givens.llm import litellm_client
from tests.support.speakers import ChatSpeaker, MessagesSpeaker
from tests.support.upstream import FakeUpstream

pytestmark = [
    pytest.mark.parametrize("provider", [FakeUpstream]),
    pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier"),
]
CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"


@pytest.fixture(autouse=True)
def _no_other_credentials(monkeypatch, tmp_path):
    litellm_client._litellm()
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "VERTEXAI_CREDENTIALS"):
        monkeypatch.delenv(name, raising=False)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIDMADEUP")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")


@pytest.fixture
async def bedrock(start_proxy, upstream):
    """Holds each request's headers and body."""
    seen = []

    async def converse(request):
        seen.append((request.headers, await request.json()))
        thought = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "signed"}}}
        call = {"toolUse": {"toolUseId": "call_1", "name": "book", "input": {"city": "Oslo"}}}
        calls = "toolConfig" in seen[-1][1] and len(seen) == 1
        return web.json_response(
            {
                "output": {
                    "message": {"role": "assistant", "content": [thought, call] if calls else [{"text": "Hi."}]}
                },
                "stopReason": "tool_use" if calls else "end_turn",
                "usage": {"inputTokens": 3, "outputTokens": 2, "totalTokens": 12, "cacheReadInputTokens": 7},
            }
        )

    upstream.routes[unquote(f"/model/{CLAUDE}/converse")] = converse
    model = {"provider": "bedrock", "model": CLAUDE, "url": upstream.url.removesuffix("/v1"), "region": "eu-west-3"}
    return await start_proxy(mode="off", models={"model": model}), seen


async def test_bedrock_gets_a_signature_and_not_the_clients_placeholder(bedrock):
    proxy, seen = bedrock
    assert await ChatSpeaker(proxy).say("Hello.") == "Hi."
    await ChatSpeaker(proxy, key="ABSKmadeup").say("Hello.")
    signed, with_key = (headers["authorization"] for headers, _ in seen)
    assert signed.startswith("AWS4-HMAC-SHA256 Credential=AKIDMADEUP/")
    assert "/eu-west-3/bedrock/" in signed
    assert with_key == "Bearer ABSKmadeup"


async def test_claude_on_bedrock_keeps_its_thinking_and_cache_marks(bedrock):
    proxy, seen = bedrock
    system = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    thinking = {"type": "enabled", "budget_tokens": 1024}
    user = MessagesSpeaker(proxy, tools=True, system=system, thinking=thinking, max_tokens=2000)
    await user.say("Book a room in Oslo.")
    await user.answer_calls("Room 12")

    sent = seen[-1][1]
    assert sent["messages"][1]["content"][0] == {
        "reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "signed"}}
    }
    assert (sent["additionalModelRequestFields"]["thinking"], "cachePoint" in sent["system"][-1]) == (thinking, True)
    assert (user.last.usage.input_tokens, user.last.usage.cache_read_input_tokens) == (3, 7)


async def test_vertex_gets_the_token_of_its_service_account(start_proxy, upstream, monkeypatch, tmp_path):
    root, key = upstream.url.removesuffix("/v1"), rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    account = {"type": "service_account", "client_email": "givens@example.com", "private_key": pem.decode()}
    # With a domain of its own, Google's library signs a token itself and calls none of Google's services.
    account |= {"token_uri": f"{root}/token", "project_id": "shop", "universe_domain": "localhost"}
    (file := tmp_path / "account.json").write_text(json.dumps(account))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(file))

    model = {
        "provider": "vertex_ai",
        "model": "gemini-3.8-flash",
        "url": root,
        "project": "shop",
        "region": "europe-west4",
    }
    proxy = await start_proxy(mode="off", models={"model": model})
    assert await ChatSpeaker(proxy).say("Hello.", reply="Hi.") == "Hi."
    assert "/projects/shop/locations/europe-west4/" in upstream.requests[-1].path
    assert upstream.headers[-1]["authorization"].startswith("Bearer eyJ")
    assert "sk-test" not in str(upstream.headers[-1])
