"""Where a provider departs from OpenAI's conventions, nothing is merged, dropped or miscounted."""

import json

import anthropic
import pytest
from aiohttp import web

from givens.core.chat.messages import attachments_of, calls_of
from givens.formats.anthropic.stream import MessagesStream
from givens.formats.openai_chat.stream import ChatStream, counted
from givens.formats.registry import FORMATS
from givens.service.turn.plan import Reply
from tests.support.requests import asking, dripping, turns_of
from tests.support.speakers import SPEAKERS, ConversationSpeaker, MessagesSpeaker, ResponsesSpeaker
from tests.support.strict.servers import GeminiWithOneIndex, Mistral, OpenAI, Templated, chunks
from tests.support.upstream import CHAT, FakeUpstream, calling, turn

BRIDGED = [MessagesSpeaker, ResponsesSpeaker]
OFF = {"x-givens-mode": "off"}


@pytest.mark.parametrize("provider", [OpenAI])
@pytest.mark.parametrize("speaker", SPEAKERS.values())
async def test_a_held_call_goes_through_the_sdks_accumulator_and_back(start_proxy, upstream, speaker):
    user = speaker(await start_proxy(policy={"tools": {"book": "strict"}, "repair": "off"}), stream=True, tools=True)
    assert "Paris" in await user.say("Book a room.", reply=calling("book", city="Paris"))
    assert await user.say("In Oslo.", reply="Done.") == "Done."
    assert upstream.refused == []


@pytest.mark.parametrize("provider", [GeminiWithOneIndex])
@pytest.mark.parametrize("speaker", SPEAKERS.values())
async def test_calls_under_one_index_are_each_checked(start_proxy, upstream, speaker):
    user = speaker(await start_proxy(policy={"tools": {"book": "strict"}, "repair": "off"}), stream=True, tools=True)
    calls = [calling("book", f"call_{city}", city=city)["tool_calls"][0] for city in ("Oslo", "Paris")]
    asked = await user.say("Book a room in Oslo.", reply={"role": "assistant", "content": None, "tool_calls": calls})
    assert ("Paris" in asked, user.calls) == (True, [])


def piece(arguments, name=None, **fields):
    return {"function": {"name": name, "arguments": arguments}} | fields


@pytest.mark.parametrize(
    "pieces",
    [
        [piece('{"a":1}', "f", index=0, id="x"), piece('{"a":2}', "f", index=0, id="y")],
        [piece('{"a":1}', "f", index=0, id=""), piece('{"a":2}', "f", index=0, id="")],
        [piece('{"a":1}', "f"), piece('{"a":', "f"), piece("2}")],
        [piece({"a": 1}, "f", index=0, id="x"), piece({"a": 2}, "f", index=1, id="x")],
        [piece("{", "f", index=0, id="x"), piece('{"a":2}', "f", index=0, id="y"), piece('"a":1}', index=0, id="x")],
        [piece("{", "f", index=0, id="x"), piece('"a":1}', index=0, id="y"), piece('{"a":2}', "f", index=1, id="z")],
    ],
)
def test_a_stream_keeps_separate_calls_apart(pieces):
    stream = ChatStream({})
    for each in pieces:
        stream.feed({"choices": [{"index": 0, "delta": {"tool_calls": [each]}}]})
    assert [call["function"]["arguments"] for call in calls_of(stream.reply().choices[0])] == ['{"a":1}', '{"a":2}']


def test_arguments_that_do_not_parse_stay_as_they_were_streamed():
    stream, block = MessagesStream({}), {"type": "tool_use", "id": "x", "name": "book", "input": {}}
    stream.feed({"type": "content_block_start", "index": 0, "content_block": block})
    stream.feed({"type": "content_block_delta", "index": 0, "delta": {"partial_json": '{"city": Paris}'}})
    assert calls_of(stream.reply().choices[0])[0]["function"]["arguments"] == '{"city": Paris}'


@pytest.mark.parametrize("provider", [Templated])
@pytest.mark.parametrize("stream", [False, True])
async def test_the_bridge_never_turns_broken_arguments_into_none(proxy, upstream, stream):
    reply = calling("book")
    reply["tool_calls"][0]["function"]["arguments"] = '{"city": Paris}'
    with pytest.raises(anthropic.APIError, match="not a JSON object"):
        await MessagesSpeaker(proxy, stream=stream, tools=True).say("Book a room.", reply=reply)


@pytest.mark.parametrize("provider", [Mistral])
@pytest.mark.parametrize("speaker", BRIDGED)
async def test_a_list_in_a_delta_loses_no_word(proxy, upstream, speaker):
    user = speaker(proxy, stream=True, headers={"x-session-id": "chat"})
    assert await user.say("Is it safe?", reply="Not safe to eat.") == "Not safe to eat."
    assert "Not safe to eat." in json.dumps(await turns_of(proxy, 1))


@pytest.mark.parametrize("provider", [Templated])
@pytest.mark.parametrize("speaker", BRIDGED)
async def test_the_bridge_sends_an_order_that_strict_templates_take(proxy, upstream, speaker):
    user, rule = speaker(proxy, tools=True, headers=OFF), {"role": "system", "content": "Use euros."}
    await user.say("Book a room in Oslo.", reply=calling("book", city="Oslo"))
    user.history += [*user.results("Room 12"), {"role": "user", "content": "And the price?"}, rule]
    await user.send()
    before = upstream.prompt
    await user.say("Thanks.")
    assert upstream.refused == []
    assert upstream.prompt[: len(before)] == before
    assert before[-1] == {"role": "user", "content": "And the price?\nUse euros."}


@pytest.mark.parametrize("provider", [Templated])
async def test_a_refusal_stays_one_across_the_bridges(proxy, upstream):
    refusal = {"role": "assistant", "content": None, "refusal": "I cannot."}
    for stream in (False, True):
        reply = dripping(chunks({"refusal": "I "}, {"refusal": "cannot."})) if stream else refusal
        user = ResponsesSpeaker(proxy, stream=stream)
        await user.say("Plan a walk.", reply=reply)
        assert [(part.type, part.refusal) for part in user.last.output[0].content] == [("refusal", "I cannot.")]
        await user.say("Why?")
        assert upstream.prompt[2] == {"role": "assistant", "content": "I cannot."}
        upstream.replies.append(reply)
        answer = await proxy.request("POST", "/v1/messages", asking("messages", stream=stream))
        assert b'"stop_reason":"refusal"' in answer.body


@pytest.mark.parametrize("provider", [Templated])
@pytest.mark.parametrize("stream", [False, True])
async def test_citations_cross_the_bridges(proxy, upstream, stream):
    source = {"url": "https://example.com/a", "title": "A", "start_index": 0, "end_index": 4}
    said = {"role": "assistant", "content": "Yes.", "annotations": [{"type": "url_citation", "url_citation": source}]}
    responses, messages = ResponsesSpeaker(proxy, stream=stream), MessagesSpeaker(proxy, stream=stream)
    for user in (responses, messages):
        await user.say("Is it so?", reply=dripping(chunks(said)) if stream else said)
    assert [note.url for note in responses.last.output[0].content[0].annotations] == [source["url"]]
    assert [note.url for note in messages.last.content[0].citations] == [source["url"]]


@pytest.mark.parametrize("provider", [Templated])
async def test_a_field_that_matters_crosses_a_bridge_or_is_refused_by_name(proxy, upstream):
    async def post(path, **fields):
        return await proxy.request("POST", f"/v1/{path}", asking(path, **fields), headers=OFF)

    await post("responses", store=False, metadata={"team": "a"})
    assert (upstream.answered[-1]["store"], upstream.answered[-1]["metadata"]) == (False, {"team": "a"})
    keep_all = {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]}
    await post("messages", metadata={"user_id": "ana"}, context_management=keep_all)
    assert upstream.answered[-1]["user"] == "ana"
    document = {"type": "document", "source": {"type": "text", "data": "A."}, "citations": {"enabled": True}}
    for path, fields, named in [
        ("responses", {"context_management": [{"type": "compaction"}]}, "context_management"),
        ("messages", {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}, "context_management"),
        ("messages", {"messages": [{"role": "user", "content": [document]}]}, "citations"),
    ]:
        answer = await post(path, **fields)
        assert (answer.status, f"`{named}`" in answer.json["error"]["message"]) == (400, True)


@pytest.mark.parametrize(
    ("total", "details", "written"),
    [
        (2110, {"reasoning_tokens": 2000}, 2010),
        (None, {"reasoning_tokens": 2000}, 2010),
        (115, {"reasoning_tokens": 5}, 15),
        (110, {"reasoning_tokens": 5}, 10),
        (400, None, 300),
    ],
)
def test_reasoning_is_counted_once_wherever_the_provider_puts_it(total, details, written):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": total, "completion_tokens_details": details}
    assert counted(Reply(), usage).completion_tokens == written


@pytest.mark.parametrize(
    ("path", "reply", "kind"),
    [
        (CHAT, {"role": "assistant", "audio": {"id": "a"}}, "audio"),
        (CHAT, {"role": "assistant", "refusal": "No."}, "refusal"),
        (CHAT, {"role": "assistant", "content": "", "images": [{"type": "image_url"}]}, "images"),
        ("responses", {"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}, "refusal"),
        ("responses", {"type": "image_generation_call", "id": "ig", "result": "AAAA"}, "image_generation_call"),
        ("responses", {"type": "item_reference", "id": "msg"}, "item_reference"),
        ("messages", {"role": "assistant", "content": [{"type": "container_upload"}]}, "container_upload"),
    ],
)
def test_what_a_reply_holds_besides_text_is_one_of_its_parts(path, reply, kind):
    said = [{"role": "user", "content": "Hi."}, reply, {"role": "user", "content": "Go on."}]
    chat = FORMATS[path].parse(asking(path) | {"input" if path == "responses" else "messages": said})
    assert [part["type"] for part in attachments_of(chat.messages[1])] == [kind]


@pytest.mark.parametrize("provider", [FakeUpstream])
@pytest.mark.parametrize("status", [200, 500])
async def test_items_that_only_the_stored_conversation_has_outlast_a_restart(proxy, upstream, status):
    def said(role, text):
        return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}

    async def items(request):
        stored = [said("user", "I am allergic to nuts."), said("user", "Plan a dinner."), said("assistant", "Reply 1")]
        return web.json_response({"data": stored, "has_more": False}, status=status)

    upstream.routes["/v1/conversations/conv_1/items"] = items
    user = ConversationSpeaker(proxy)
    await user.say("Plan a dinner.", turn("goal"))
    await user.say("For four.", turn("condition"))
    sent = upstream.answered[-1]
    if status == 200:
        assert ("conversation" in sent, "Reply 1" in str(sent)) == (False, False)
        assert sent["input"][0] == said("user", "I am allergic to nuts.")
    else:
        assert sent["conversation"] == "conv_1"
