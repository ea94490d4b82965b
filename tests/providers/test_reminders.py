"""A reminder in each format: it follows the user's newest words, and the prompt only grows at its end."""

import json
from itertools import pairwise

import pytest

from tests.support.speakers import SPEAKERS, STATEFUL, MessagesSpeaker
from tests.support.strict.clients import image_for, text_for
from tests.support.strict.servers import Anthropic, OpenAI
from tests.support.upstream import CHAT, FakeUpstream, calling, id_in, turn

TALK = turn("remark", wants="talk")
CORRECTION = "Sorry, 6 guests, not 4."
FIXED = turn("condition", corrects=[("4 guests", "4", "6")])
USERS = SPEAKERS | STATEFUL
WAYS = [*((name, False) for name in USERS), *((name, True) for name in ("responses", "chained", "messages"))]


def breaking(shown):
    """The first reply goes against the request, which is the evidence that a reminder needs."""
    return {"breaks": [{"item": id_in(shown, "4 guests"), "quote": shown["reply"]}]}


def model_sees(upstream):
    """As bytes, with what the provider keeps of the history put in front of it."""
    body = upstream.answered[-1]
    return json.dumps(body["messages"] if "messages" in body else upstream.formats["responses"].given)


@pytest.mark.parametrize("provider", [FakeUpstream])
@pytest.mark.parametrize(("name", "translated"), WAYS)
async def test_the_prompt_only_grows_at_its_end(start_proxy, upstream, name, translated):
    upstream.speaks = {CHAT} if translated else upstream.speaks
    user = USERS[name](await start_proxy(shape="dialogue", policy={"always_wait": True}), tools=True)
    upstream.reply_readings.append(breaking)
    await user.say("Book rooms in Oslo for 4 guests.", turn("goal"))
    prompts = [model_sees(upstream)]

    content = [text_for(user, CORRECTION), image_for(user, 1)] if name in SPEAKERS else CORRECTION
    await user.say(content, FIXED, calling("book", city="Oslo"))
    assert user.decision == ("pass", "reminder")
    role, text = upstream.context[-1]
    assert (role, text.startswith(CORRECTION), "guests" in text.removeprefix(CORRECTION)) == ("user", True, True)
    prompts.append(model_sees(upstream))
    await user.answer_calls("Room 12")
    prompts.append(model_sees(upstream))
    await user.say("Thanks.", TALK)
    prompts.append(model_sees(upstream))

    for earlier, later in pairwise(prompts):
        assert later.startswith(earlier.removesuffix("]"))
    if name in ("chained", "conversation") and not translated:
        assert [len(body["input"]) for body in upstream.answered] == [1, 1, 1, 1]


@pytest.mark.parametrize("provider", [Anthropic])
async def test_a_message_that_turns_into_a_string_once_its_cache_mark_has_moved_on_breaks_no_signature(
    start_proxy, upstream
):
    async with OpenAI().serve() as other:
        other.turn_readings = upstream.turn_readings
        other.reply_readings.append(breaking)
        other.shape = "dialogue"
        user = MessagesSpeaker(
            await start_proxy(shape="dialogue", policy={"always_wait": True}, models={"analyst": {"url": other.url}})
        )
        for text, reading in (("Book rooms for 4 guests.", turn("goal")), (CORRECTION, FIXED), ("Thanks.", TALK)):
            await user.say([text_for(user, text) | {"cache_control": {"type": "ephemeral"}}], reading)
            user.history[-2]["content"] = text
            assert upstream.raw[-1].count(b"cache_control") == 1
    assert len(upstream.prompt[2]["content"]) > len(CORRECTION)
    assert (upstream.refused, upstream.raw[-1].count(b'"signature"')) == ([], 2)
