"""What clients of Chat Completions send, and expect."""

import json

import openai
import pytest
from aiohttp import web
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from tests.support.requests import TOOLS, asking, dripping
from tests.support.speakers import ChatSpeaker
from tests.support.upstream import CHAT, calling, completion, turn

MISSING = turn("goal", missing=["Which day?"])


def chunk(index, delta, finish=None):
    head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "model"}
    choices = [{"index": index, "delta": delta, "finish_reason": finish}]
    return f"data: {json.dumps(head | {'choices': choices})}\n\n".encode()


async def test_a_made_up_reply_has_all_that_clients_rely_on(proxy, upstream):
    upstream.turn_readings.extend([MISSING] * 3)
    answer = await proxy.request("POST", f"/v1/{CHAT}", asking(CHAT, n=2))
    assert [choice.index for choice in ChatCompletion.model_validate(answer.json).choices] == [0, 1]

    for usage in (True, False):
        body = asking(CHAT, stream=True, stream_options={"include_usage": usage})
        *events, done, _ = (await proxy.request("POST", f"/v1/{CHAT}", body)).body.split(b"\n\n")
        chunks = [ChatCompletionChunk.model_validate_json(event.removeprefix(b"data: ")) for event in events]
        assert (done, len({chunk.id for chunk in chunks})) == (b"data: [DONE]", 1)
        assert chunks[0].choices[0].delta.role == "assistant"
        assert (chunks[-1].choices == [] and chunks[-1].usage is not None) == usage
        assert chunks[-1 - usage].choices[0].finish_reason == "stop"


async def test_the_upstreams_usage_chunk_arrives_with_no_choices(proxy):
    stream = await proxy.client.chat.completions.create(
        **asking(CHAT, stream=True, stream_options={"include_usage": True})
    )
    *_, last = [chunk async for chunk in stream]
    assert (last.choices, last.usage.total_tokens) == ([], 18)


async def test_two_streamed_choices_arrive_unmixed_and_either_can_be_continued(proxy, upstream):
    parts = [(0, {"role": "assistant", "content": "Red "}), (1, {"role": "assistant", "content": "Blue "})]
    parts += [(1, {"content": "sea"}, "stop"), (0, {"content": "rose"}, "stop")]
    user = ChatSpeaker(proxy, stream=True, n=2)
    await user.say("Name a thing.", reply=dripping([*(chunk(*part) for part in parts), b"data: [DONE]\n\n"]))
    assert [choice.message.content for choice in user.last.choices] == ["Red rose", "Blue sea"]

    for chosen in ("Blue sea", "Red rose"):
        follower = ChatSpeaker(proxy)
        follower.history = [user.history[0], {"role": "assistant", "content": chosen}]
        await follower.say("Why that?")
        assert follower.headers["x-session-id"] == user.headers["x-session-id"]


async def test_two_interleaved_tool_calls_keep_their_indexes_through_the_gate_and_a_restart(proxy, upstream):
    def call(index, **fields):
        return chunk(0, {"tool_calls": [{"index": index} | fields]})

    opening = {"type": "function", "function": {"name": "book", "arguments": '{"city": '}}
    events = [chunk(0, {"role": "assistant"}), call(0, id="a", **opening), call(1, id="b", **opening)]
    events += [call(1, function={"arguments": '"Rome"}'}), call(0, function={"arguments": '"Oslo"}'})]
    user = ChatSpeaker(proxy, stream=True, tools=True)

    await user.say("Book Oslo and Rome.", reply=dripping([*events, chunk(0, {}, "tool_calls"), b"data: [DONE]\n\n"]))
    calls = user.history[-1]["tool_calls"]
    assert [(c["id"], json.loads(c["function"]["arguments"])["city"]) for c in calls] == [("a", "Oslo"), ("b", "Rome")]

    await user.answer_calls("Done")
    await user.say("/restart")
    assert upstream.prompt[2]["tool_calls"] == calls
    assert [message["tool_call_id"] for message in upstream.prompt[3:5]] == ["a", "b"]


async def test_a_restart_keeps_attachments_instructions_options_and_the_prefill(fixed, upstream):
    attachments = [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA", "detail": "low"}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AAAA"}},
        {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}},
    ]
    options = {"logprobs": True, "top_logprobs": 2, "reasoning_effort": "low", "metadata": {"team": "a"}, "seed": 3}
    chat = fixed.proxy.conversation(tools=TOOLS[CHAT], **options)
    chat.messages.append(developer := {"role": "developer", "content": "Use metric units."})
    await chat.say([{"type": "text", "text": "Describe these."}, *attachments], turn("goal"))

    prefill = {"role": "assistant", "content": "They show"}
    chat.messages += [{"role": "user", "content": "In French."}, prefill]
    assert (await chat.send(turn("condition"))).decision == ("restart", "new_condition")

    first, brief, last = upstream.prompt
    assert (first, brief["content"][:-1], last) == (developer, attachments, prefill)
    assert {name: upstream.answered[-1][name] for name in options} == options


async def test_a_reply_is_recognised_without_its_reasoning_and_its_whitespace(proxy, upstream):
    async def thoughtful(request, body):
        message = {"role": "assistant", "content": "<think>Hm.</think>\n Forty-two. \n", "reasoning_content": "Hm."}
        return web.json_response(completion(message, body))

    user = ChatSpeaker(proxy)
    await user.say("What is six times seven?", reply=thoughtful)
    assert user.last.choices[0].message.reasoning_content == "Hm."
    session, user.history[-1]["content"] = user.headers["x-session-id"], "Forty-two."
    await user.say("Thanks.")
    assert user.headers["x-session-id"] == session


async def test_a_session_is_named_by_any_usual_header_or_by_the_body_and_by_nothing_else(proxy):
    names = ["X-Session-Id", "x-litellm-session-id", "Helicone-Session-Id", "X-OpenWebUI-Chat-Id", "session-id"]
    for name in (*names, "thread-id"):
        answer = await proxy.request("POST", f"/v1/{CHAT}", asking(CHAT), headers={name: f"by-{name}"})
        assert answer.headers["x-session-id"] == f"by-{name}"
    assert (await proxy.request("POST", f"/v1/{CHAT}", asking(CHAT, session_id="b"))).headers["x-session-id"] == "b"

    same = asking(CHAT, user="ann", prompt_cache_key="k")
    assert len({(await proxy.request("POST", f"/v1/{CHAT}", same)).headers["x-session-id"] for _ in range(2)}) == 2
    for unfilled in ("{{chat_id}}", "${CHAT}", "{id}", "undefined"):
        answer = await proxy.request("POST", f"/v1/{CHAT}", asking(CHAT), headers={"x-session-id": unfilled})
        assert (answer.status, answer.json["error"]["code"]) == (400, "invalid_session_id")


async def test_open_webuis_background_jobs_are_not_turns(proxy, upstream):
    chat = proxy.conversation(None, headers={"X-OpenWebUI-Chat-Id": "chat"})
    await chat.say("Plan a trip.")
    job = proxy.conversation(None, headers=chat.headers)
    heard = await job.say("### Task:\nGenerate a title.\n<chat_history>\nUSER: Plan a trip.\n</chat_history>")
    assert heard.decision == ("pass", "bypass")
    assert await chat.texts() == ["Plan a trip."]


async def test_the_sdks_own_retry_counts_as_one_turn(proxy, upstream):
    async def busy(request, body):
        return web.json_response({}, status=500, headers={"retry-after-ms": "1"})

    upstream.replies.append(busy)
    client = proxy.client.with_options(max_retries=1, default_headers={"x-session-id": "chat"})
    await client.chat.completions.create(**asking(CHAT))
    assert (len(upstream.answered), (await proxy.get("/api/stats"))["turns"]) == (2, 1)


async def test_a_refusal_is_not_retried_by_the_sdk(start_proxy, upstream):
    proxy = await start_proxy(policy={"tools": {"book": "strict"}})
    upstream.replies.append(calling("book", city="Paris"))
    with pytest.raises(openai.UnprocessableEntityError) as raised:
        await ChatSpeaker(proxy, tools=True, tool_choice="required").say("Book a room.")
    assert raised.value.response.headers["x-should-retry"] == "false"
