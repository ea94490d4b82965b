"""Givens as a provider inside LiteLLM's own proxy."""

import asyncio
import json
import os
import subprocess

import aiohttp
import pytest
from openai import APIStatusError, AsyncOpenAI
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.programs.installing import litellm_proxy
from tests.support.databases import free_port
from tests.support.library import user
from tests.support.requests import TOOLS
from tests.support.upstream import ANALYST, CHAT, calling, turn

pytestmark = pytest.mark.programs

# Virtual keys need LiteLLM's own database. This hook gives each key an identity of its own without one.
AUTH = """
from litellm.proxy._types import UserAPIKeyAuth

async def check(request, api_key):
    return UserAPIKeyAuth(api_key=api_key)
"""


@pytest.fixture
async def url(upstream, tmp_path):
    deployment = {"model": "givens/gpt-4o", "api_base": upstream.url, "api_key": "sk-provider"}
    deployment |= {"allowed_openai_params": ["reasoning_effort", "verbosity"]}
    config = {
        "model_list": [{"model_name": "chat", "litellm_params": deployment}],
        "litellm_settings": {
            "custom_provider_map": [{"provider": "givens", "custom_handler": "givens.litellm.provider"}]
        },
        "router_settings": {"num_retries": 0},
        "general_settings": {"custom_auth": "auth.check", "master_key": "sk-master-of-this-test"},
    }
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    (tmp_path / "auth.py").write_text(AUTH)
    variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "GIVENS_ANALYST_MODEL": ANALYST}
    variables |= {"GIVENS_DATABASE": f"sqlite:///{tmp_path}/givens.db"}
    variables |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_OFFLINE_MODE": "true"}
    port = free_port()
    command = [litellm_proxy(), "--config", tmp_path / "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
    process = await asyncio.create_subprocess_exec(*command, cwd=tmp_path, env=variables, stdin=subprocess.DEVNULL)
    try:
        async with aiohttp.ClientSession() as http, asyncio.timeout(180):
            while process.returncode is None:
                try:
                    await http.get(f"http://127.0.0.1:{port}/health/liveliness")
                    break
                except aiohttp.ClientError:
                    await asyncio.sleep(0.3)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


async def ask(url, key, messages, session, stream=False, **options):
    async with AsyncOpenAI(base_url=url, api_key=key, max_retries=0) as client:
        options |= {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
        result = await client.chat.completions.create(
            model="chat", messages=messages, extra_headers={"X-Session-Id": session} if session else {}, **options
        )
        if not stream:
            return result
        state = ChatCompletionStreamState()
        async for chunk in result:
            state.handle_chunk(chunk)
        return state.get_final_completion()


async def test_a_team_gets_blocks_streams_and_tools_and_its_keys_share_no_session(url, upstream):
    for stream in (False, True):
        upstream.turn_readings.append(turn("goal", missing=["Which city?"]))
        blocked = await ask(url, "sk-ann", [user("Find a hotel.")], f"hotel-{stream}", stream)
        assert "Which city?" in blocked.choices[0].message.content

        upstream.replies.extend([calling("book", city="Oslo"), "It is booked."])
        messages = [user(f"Book Oslo, please. ({stream})")]
        called = (await ask(url, "sk-ann", messages, None, stream, tools=TOOLS[CHAT])).choices[0]
        call = called.message.tool_calls[0]
        assert (called.finish_reason, json.loads(call.function.arguments)) == ("tool_calls", {"city": "Oslo"})
        messages += [calling("book", city="Oslo"), {"role": "tool", "tool_call_id": call.id, "content": "Done."}]
        done = await ask(url, "sk-ann", messages, None, stream, tools=TOOLS[CHAT], temperature=0.5)
        assert (done.choices[0].message.content, done.usage.total_tokens) == ("It is booked.", 18)
        assert stream or done.givens["reason"] == "tool_loop"
        assert (upstream.answered[-1]["temperature"], upstream.answered[-1]["tools"]) == (0.5, TOOLS[CHAT])
        assert upstream.headers[-1]["authorization"] == "Bearer sk-provider"

        with pytest.raises(APIStatusError) as refused:
            await ask(url, "sk-ann", [user("Hi.")], "{{id}}", stream)
        assert (refused.value.status_code, "template" in refused.value.message) == (400, True)

    # A client that has trimmed its history down to the last reply gets what its own session knows.
    reply = (await ask(url, "sk-ann", [user("My code is 4711.")], "shared")).choices[0].message.content
    trimmed = [{"role": "assistant", "content": reply}, user("/ledger")]
    assert "4711" not in (await ask(url, "sk-bob", trimmed, "shared")).choices[0].message.content
    assert "4711" in (await ask(url, "sk-ann", trimmed, "shared")).choices[0].message.content

    async with AsyncOpenAI(base_url=url, api_key="sk-ann", max_retries=0) as client:
        options = {"reasoning_effort": "low", "max_completion_tokens": 50}
        raw = await client.chat.completions.with_raw_response.create(
            model="chat", messages=[user("Hi.")], extra_body={"session_id": "named"}, **options
        )
    assert [raw.headers[f"llm_provider-x-{name}"] for name in ("session-id", "givens-action")] == ["named", "pass"]
    assert float(raw.headers["x-litellm-response-cost"]) > 0
    assert options.items() <= upstream.answered[-1].items()
