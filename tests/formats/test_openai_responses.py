"""What is special to the Responses API: a history that the provider keeps, and its kinds of item."""

import openai
import pytest

from givens.core.chat.messages import without_native
from givens.formats.openai_responses.format import ResponsesFormat
from tests.support.requests import asking, failing
from tests.support.speakers import STATEFUL, ChainedSpeaker, ResponsesSpeaker
from tests.support.upstream import CHAT, turn

TALK = turn("remark", wants="talk")


@pytest.mark.parametrize("name", STATEFUL)
async def test_a_pass_leaves_the_history_to_the_provider_and_a_restart_takes_it_away(proxy, upstream, name):
    user = STATEFUL[name](proxy)
    await user.say("Write a poem.", turn("goal"), "Roses.")
    session = user.headers["x-session-id"]
    await user.say("Lovely.", TALK)
    assert b"Roses" not in upstream.raw[-1]
    assert ("assistant", "Roses.") in upstream.context

    await user.say("Make it rhyme.", turn("condition"))
    assert (user.decision[0], user.headers["x-session-id"]) == ("restart", session)
    assert not {"previous_response_id", "conversation"} & set(upstream.answered[-1])


async def test_a_developer_message_from_an_earlier_request_outlives_a_restart(proxy, upstream):
    user = ChainedSpeaker(proxy)
    user.history.append({"role": "developer", "content": "Use metric units."})
    await user.say("Size a tent.", turn("goal"))
    await user.say("Nice.", TALK)
    await user.say("For four.", turn("condition"))
    assert upstream.context[:-1] == [("system", "Be brief."), ("developer", "Use metric units.")]


async def test_going_on_from_an_older_response_is_a_new_branch(proxy, upstream):
    user = ChainedSpeaker(proxy)
    await user.say("Plan a trip.", turn("goal"))
    first = user.last.id
    await user.say("To Lyon.", turn("condition"))
    user.options["previous_response_id"] = first
    await user.say("To Oslo.", turn("condition"))
    assert "Oslo" in upstream.context[-1][1]
    assert b"Lyon" not in upstream.raw[-1]


async def test_a_chain_that_began_elsewhere_is_relayed_and_never_restarted(proxy, upstream):
    user = ChainedSpeaker(proxy, headers={"x-session-id": "chat"}, extra_headers={"x-givens-mode": "off"})
    await user.say("Plan a trip to Lyon.")
    del user.options["extra_headers"]
    for text in ("For two.", "/restart"):
        await user.say(text)
        assert (user.headers["x-givens-reason"], user.headers["x-givens-degraded"]) == ("bypass", "history_unknown")
        assert ("user", "Plan a trip to Lyon.") in upstream.context


async def test_a_made_up_id_works_in_mode_off_and_only_for_its_own_key(proxy, upstream):
    user = ChainedSpeaker(proxy)
    asked = await user.say("Plan a trip.", turn("goal", missing=["Where to?"]))
    previous = {"previous_response_id": user.last.id}

    with pytest.raises(openai.BadRequestError, match="not in any session of this key"):
        await ChainedSpeaker(proxy, key="sk-other", **previous).say("Oslo.")
    await ChainedSpeaker(proxy, headers={"x-givens-mode": "off"}, **previous).say("Oslo.")
    assert upstream.context[1:] == [("user", "Plan a trip."), ("assistant", asked), ("user", "Oslo.")]


async def test_a_404_about_a_model_is_not_taken_for_a_missing_route(proxy, upstream):
    user = ResponsesSpeaker(proxy)
    with pytest.raises(openai.NotFoundError, match="No such model"):
        await user.say("Hi", reply=failing(404, message="No such model."))
    await user.send()
    assert ["input" in body for body in upstream.answered] == [True, True]


async def test_translation_carries_the_options_and_refuses_a_hosted_tool(proxy, upstream):
    upstream.speaks = {CHAT}
    form = {"name": "reply", "schema": {"type": "object"}, "strict": True}
    image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "low"}
    body = asking("responses", [image], max_output_tokens=50, text={"format": {"type": "json_schema"} | form})
    upstream.replies.append(failing(400, message="Use max_completion_tokens."))

    assert (await proxy.request("POST", "/v1/responses", body)).json["usage"]["total_tokens"] == 18
    assert upstream.answered[-1] == {
        "model": "model",
        "max_completion_tokens": 50,
        "response_format": {"type": "json_schema", "json_schema": form},
        "messages": [
            {
                "role": "user",
                "content": [{"type": "image_url", "image_url": {"url": image["image_url"], "detail": "low"}}],
            }
        ],
    }
    answer = await proxy.request("POST", "/v1/responses", asking("responses", tools=[{"type": "web_search"}]))
    assert answer.status == 400
    assert answer.json["error"]["message"].endswith("cannot carry tools of type web_search.")


async def test_a_restart_keeps_attachments_and_a_compacted_history(proxy, upstream):
    attachments = [
        {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "low"},
        {"type": "input_image", "file_id": "file-1", "detail": "auto"},
        {"type": "input_file", "filename": "a.pdf", "file_data": "data:application/pdf;base64,AAAA"},
    ]
    user = ResponsesSpeaker(proxy)
    user.history.append(compacted := {"type": "compaction", "encrypted_content": "sealed"})
    await user.say([{"type": "input_text", "text": "Describe these."}, *attachments], turn("goal"))
    await user.say("In French.", turn("condition"))
    first, brief = upstream.answered[-1]["input"]
    assert (first, brief["content"][:-1]) == (compacted, attachments)


@pytest.mark.parametrize(
    ("call", "result"),
    [
        ({"type": "custom_tool_call", "name": "patch", "input": "+a"}, {"type": "custom_tool_call_output"}),
        ({"type": "function_call", "name": "f", "namespace": "n", "arguments": "{}"}, {"type": "function_call_output"}),
        ({"type": "shell_call", "action": {"commands": ["ls"]}, "status": "completed"}, {"type": "shell_call_output"}),
    ],
    ids=lambda item: item["type"],
)
def test_a_call_that_a_brief_builds_anew_is_of_its_original_kind(call, result):
    items = [call | {"call_id": "c"}, result | {"call_id": "c", "output": "ok"}]
    wire, body = ResponsesFormat(), {"model": "model", "input": items}
    chat = wire.parse(body)
    assert wire.rewrite(body, chat, [without_native(chat.messages[0]), chat.messages[1]], None)["input"] == items
