"""What a provider would refuse because Givens has been in the conversation's past."""

import anthropic
import pytest

from tests.support.requests import failing
from tests.support.speakers import ChainedSpeaker, MessagesSpeaker
from tests.support.strict.clients import EchoingChatSpeaker
from tests.support.strict.servers import Anthropic, DeepSeek, OpenAI
from tests.support.upstream import calling, turn

on_anthropic = pytest.mark.parametrize("provider", [Anthropic])


def signatures(upstream):
    blocks = (block for message in upstream.prompt if message["role"] == "assistant" for block in message["content"])
    return [block["signature"] for block in blocks if "signature" in block]


@pytest.fixture
async def start_claude(start_proxy, upstream):
    """The analyst is at a server of its own, so that these tests need no LiteLLM."""
    async with OpenAI().serve() as other:
        other.turn_readings = upstream.turn_readings

        async def start(**settings):
            return await start_proxy(models={"analyst": {"url": other.url}}, **settings)

        yield start


async def restarted(proxy):
    user = MessagesSpeaker(proxy, tools=True)
    await user.say("I need a room.", turn("goal"))
    await user.say("/restart")
    assert user.decision[0] == "restart"
    return user


@on_anthropic
@pytest.mark.parametrize("mode", ["off", "shadow"])
async def test_only_the_thinking_of_the_abandoned_view_is_dropped_and_only_one_call_is_refused(
    start_claude, upstream, mode
):
    user = await restarted(await start_claude())
    user.options["extra_headers"] = {"x-givens-mode": mode}
    await user.say("In Oslo.", reply=calling("book", city="Oslo"))
    await user.answer_calls("Room 12")
    assert (signatures(upstream), len(upstream.refused)) == (["sig1", "sig3"], 1)

    del user.options["extra_headers"]
    assert await user.say("Thanks.", turn("remark", wants="talk"), "Bye.") == "Bye."


@on_anthropic
async def test_tokens_can_be_counted_after_a_restart_and_the_view_keeps_its_thinking(start_claude, upstream):
    user = await restarted(await start_claude())
    counted = await user.client.messages.count_tokens(messages=user.history, system="Be brief.", **user.options)
    assert (counted.input_tokens, len(upstream.refused)) == (4, 1)
    await user.say("Thanks.", turn("remark", wants="talk"))
    assert (signatures(upstream), len(upstream.refused)) == (["sig2"], 1)


@on_anthropic
async def test_context_that_the_client_keeps_sending_breaks_no_signature(start_claude, upstream):
    user = MessagesSpeaker(await start_claude(policy={"context": [["<note>", "</note>"]]}))
    await user.say("<note>Metric units.</note> Size a tent.", turn("goal"))
    await user.say("<note>It is raining.</note> For four.", turn("condition"))
    assert user.decision[0] == "restart"
    await user.say("Thanks.", turn("remark", wants="talk"))
    assert (signatures(upstream), upstream.refused) == (["sig2"], [])


@on_anthropic
async def test_any_other_refusal_reaches_the_client_after_one_call(start_claude, upstream):
    user = await restarted(await start_claude())
    with pytest.raises(anthropic.BadRequestError, match="too long"):
        await user.say("Thanks.", turn("remark", wants="talk"), failing(400, message="The prompt is too long."))
    assert len(upstream.answered) == 3


@pytest.mark.parametrize("provider", [DeepSeek])
async def test_a_recap_in_the_history_gets_the_reasoning_that_deepseek_wants(start_proxy, upstream):
    user = EchoingChatSpeaker(await start_proxy(policy={"always_wait": True}), tools=True)
    await user.say("I need a room.", turn("goal"))
    await user.say("What do you know?", turn("remark", wants="recap"))
    await user.say("Thanks.", turn("remark", wants="talk"))
    assert [said["reasoning_content"] for said in upstream.prompt if said["role"] == "assistant"] == ["Thought 1.", ""]


@pytest.mark.parametrize("provider", [OpenAI])
async def test_a_history_with_a_made_up_id_can_be_compacted(proxy, upstream):
    seen = []

    async def compact(request):
        seen.append(await request.json())
        return await failing(200)(request)

    upstream.routes["/v1/responses/compact"] = compact
    user = ChainedSpeaker(proxy)
    asked = await user.say("Plan a trip.", turn("goal", missing=["Where to?"]))
    await proxy.request("POST", "/v1/responses/compact", user.options, headers={"authorization": "Bearer sk-test"})
    said = [{"role": "user", "content": "Plan a trip."}, {"role": "assistant", "content": asked}]
    assert seen == [{"model": "model", "input": said}]
