"""Requests that use much of each format, with random damage."""

import random

import pytest
from aiohttp import web

from tests.support.requests import PATHS, TOOLS, mutated
from tests.support.upstream import CHAT, calling, completion

IMAGE = "data:image/png;base64,AAAA"
RESTART = {"role": "user", "content": "/restart"}
BODIES = {
    CHAT: {
        "messages": [
            {
                "role": "user",
                "content": [{"type": "text", "text": "Hi"}, {"type": "image_url", "image_url": {"url": IMAGE}}],
            },
            calling("book", city="Oslo"),
            {"role": "tool", "tool_call_id": "call_1", "content": "ok"},
            {"role": "assistant", "content": "Done."},
            RESTART,
        ],
        "tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto"}},
        "n": 1,
    },
    "responses": {
        "input": [
            {"role": "developer", "content": "Be brief."},
            {
                "role": "user",
                "content": [{"type": "input_text", "text": "Hi"}, {"type": "input_image", "image_url": IMAGE}],
            },
            {"type": "function_call", "call_id": "a", "name": "book", "arguments": "{}"},
            {"type": "shell_call", "call_id": "b", "action": {"commands": ["ls"]}},
            {"type": "function_call_output", "call_id": "a", "output": [{"type": "input_text", "text": "ok"}]},
            {"type": "shell_call_output", "call_id": "b", "output": [{"stdout": "ok"}]},
            {
                "type": "message",
                "id": "msg_1",
                "role": "assistant",
                "content": [{"type": "output_text", "text": "Done."}],
            },
            RESTART,
        ],
        "text": {"format": {"type": "text"}},
        "reasoning": {"effort": "low"},
        "previous_response_id": None,
        "conversation": None,
    },
    "messages": {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            {"role": "user", "content": [{"type": "image", "source": {"type": "url", "url": IMAGE}}]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "book", "input": {}}]},
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "ok"}]}],
            },
            {"role": "assistant", "content": "Done."},
            {"role": "user", "content": [{"type": "text", "text": "/restart", "cache_control": {"type": "ephemeral"}}]},
        ],
        "tool_choice": {"type": "auto"},
    },
}
RUNS = 40


@pytest.mark.parametrize("path", PATHS)
async def test_a_damaged_request_is_answered_or_refused_and_never_crashes(proxy, upstream, path):
    async def anything(request):
        return web.json_response(completion({"role": "assistant", "content": "{}"}, {"model": "model"}))

    upstream.speaks, upstream.routes[f"/v1/{CHAT}"] = {CHAT}, anything
    chance, statuses = random.Random(3), set()
    for _ in range(RUNS):
        body = mutated(BODIES[path] | {"tools": TOOLS[path], "model": "model", "stream": False}, chance, 0.025)
        answer = await proxy.request("POST", f"/v1/{path}", body)
        assert answer.status < 500, body
        statuses.add(answer.status)
    assert {200, 400} <= statuses
