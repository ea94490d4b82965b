"""Bad requests get one sentence, in the shape of the API that was called."""

import json

import pytest
from anthropic.types import ErrorResponse
from openai.types import ErrorObject

from tests.support.requests import PATHS, TOOLS, asking, dripping
from tests.support.upstream import CHAT, calling, turn


def error_in(answer, path):
    if path == "messages":
        return ErrorResponse.model_validate(answer.json).error
    assert set(answer.json["error"]) == {"message", "type", "param", "code"}
    return ErrorObject.model_validate(answer.json["error"])


def bad_bodies(path):
    history = "input" if path == "responses" else "messages"
    changes = [
        ({history: []}, history),
        ({history: 7}, history),
        ({history: ["hello"]}, history),
        ({history: [{"role": "wizard", "content": "Hi"}]}, "role"),
        ({history: [{"role": "user", "content": 7}]}, "content"),
        ({history: [{"role": "user", "content": [{"type": "text", "text": None}]}]}, "text"),
        ({"model": ["m"]}, "model"),
        ({"stream": "yes"}, "stream"),
        ({"temperature": "hot"}, "temperature"),
        ({"tools": "all"}, "tools"),
    ]
    raw = [
        (b'{"model": ', "JSON"),
        (b"", "JSON"),
        (b"\xff\xfe\xfd", "JSON"),
        (b"[]", "object"),
        (b'{"n": NaN}', "JSON"),
    ]
    return raw + [(json.dumps(asking(path) | change).encode(), named) for change, named in changes]


@pytest.mark.parametrize("path", PATHS)
async def test_a_malformed_request_gets_a_400_that_names_the_fault(proxy, upstream, path):
    for raw, named in bad_bodies(path):
        answer = await proxy.request("POST", f"/v1/{path}", data=raw, headers={"content-type": "application/json"})
        assert answer.status == 400, raw
        assert named in error_in(answer, path).message
        assert answer.headers["x-should-retry"] == "false"
    assert upstream.requests == []


@pytest.mark.parametrize("path", PATHS)
async def test_off_and_shadow_leave_a_malformed_request_to_the_upstream(start_proxy, upstream, path):
    async def echo(request):
        return await dripping([await request.read()])(request)

    upstream.routes[f"/v1/{path}"] = echo
    proxy = await start_proxy(mode="shadow", max_messages=2)
    long = asking(path) | {"input" if path == "responses" else "messages": [{"role": "user", "content": "Hi"}] * 3}
    for headers in ({}, {"x-givens-mode": "off"}):
        for raw in (*(raw for raw, _ in bad_bodies(path)), json.dumps(long).encode()):
            answer = await proxy.request("POST", f"/v1/{path}", data=raw, headers=headers)
            assert (answer.status, answer.body, answer.headers["x-givens-reason"]) == (200, raw, "bypass")
        unfilled = await proxy.request(
            "POST", f"/v1/{path}", asking(path), headers=headers | {"x-session-id": "{{id}}"}
        )
        assert unfilled.json == asking(path)


@pytest.mark.parametrize("path", PATHS)
async def test_errors_from_outside_an_exchange_have_the_same_shape(proxy, path):
    for headers, status in (({"x-api-key": "givens-unknown"}, 401), ({"x-givens-mode": "loud"}, 400)):
        answer = await proxy.request("POST", f"/v1/{path}", asking(path), headers=headers)
        assert answer.status == status
        assert error_in(answer, path).type == ("authentication_error" if status == 401 else "invalid_request_error")


@pytest.mark.parametrize("path", PATHS)
async def test_a_client_that_cannot_take_prose_gets_a_422_for_a_declared_prerequisite(start_proxy, upstream, path):
    proxy = await start_proxy(policy={"prerequisites": [{"name": "account", "question": "Which account?"}]})
    schema = {"type": "json_schema", "name": "reply", "schema": {"type": "object"}}
    data = {CHAT: {"response_format": {"type": "json_object"}}, "responses": {"text": {"format": schema}}}
    forced = {"tools": TOOLS[path], "tool_choice": {"type": "any"} if path == "messages" else "required"}
    for fields in (data.get(path, {"output_config": {"format": schema}}), forced, forced | {"stream": True}):
        answer = await proxy.request("POST", f"/v1/{path}", asking(path, **fields))
        error = error_in(answer, path)
        assert (answer.status, error.code) == (422, "prerequisites_missing")
        assert "Which account?" in error.message
    assert upstream.answered == []


@pytest.mark.parametrize("path", PATHS)
async def test_a_forced_call_that_is_held_never_reaches_the_client(start_proxy, upstream, path):
    proxy = await start_proxy(policy={"tools": {"book": "strict"}})
    forced = {"tools": TOOLS[path], "tool_choice": {"type": "any"} if path == "messages" else "required"}
    for stream in (False, True):
        upstream.turn_readings.append(turn("goal"))
        upstream.replies.append(calling("book", "call_secret", city="Paris"))
        answer = await proxy.request("POST", f"/v1/{path}", asking(path, stream=stream, **forced))
        assert answer.status == (200 if stream else 422)
        assert b"prerequisites_missing" in answer.body
        assert b"call_secret" not in answer.body
