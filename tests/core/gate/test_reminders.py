"""The history stays, and a short note follows the user's newest words."""

import json

import pytest
from inline_snapshot import snapshot

from tests.support.scenarios import Paced
from tests.support.upstream import turn


async def corrected(chat):
    await chat.say("Write an invitation. We are 12 guests on Monday.", turn("goal", "condition", shape="draft"))
    return await chat.say("Sorry, 9 guests.", turn("condition", corrects=[("12 guests", "12", "9")]))


async def test_a_correction_needs_no_help_until_it_is_no_longer_the_newest_thing(talk, upstream, seen):
    assert (await corrected(talk)).decision == ("pass", "none")
    assert (await talk.say("Warmer.", turn("revision"))).decision == ("pass", "reminder")
    assert seen() == snapshot("""\
[user] Write an invitation. We are 12 guests on Monday.
[assistant] Reply 1
[user] Sorry, 9 guests.
[assistant] Reply 2
[user] Warmer.

(A reminder from earlier in our conversation. Heed it where it applies, and do not mention it.)
What has changed:
- “12 guests” is now “9 guests”.\
""")
    for text in ("Shorter.", "Bolder."):
        before = json.dumps(upstream.prompt)[:-1]
        assert (await talk.say(text, turn("revision"))).decision == ("pass", "none")
        assert json.dumps(upstream.prompt).startswith(before)
    assert (await talk.proxy.get("/api/stats"))["reminders"] == 1
    assert "reminder" not in str(await talk.ledger())


async def test_a_regenerated_reply_gets_the_same_reminder(talk, upstream):
    await corrected(talk)
    await talk.say("Warmer.", turn("revision"))
    first = upstream.prompt
    talk.messages.pop()
    assert ((await talk.send(turn("revision"))).decision, upstream.prompt) == (("pass", "reminder"), first)


async def test_reminders_can_be_switched_off(start_proxy, upstream):
    chat = Paced(await start_proxy(shape=None, policy={"reminders": False}), "chat", None, {}, {})
    await corrected(chat)
    assert ((await chat.say("Warmer.")).decision, upstream.prompt) == (("pass", "none"), chat.messages[:-1])


@pytest.mark.parametrize("kind", ["standing", "condition"])
async def test_a_count_only_reminds_a_dialogue_and_only_with_something_to_say(start_proxy, kind):
    chat = Paced(await start_proxy(shape=None, policy={"triggers": {"turns": 3}}), "chat", None, {}, {})
    await chat.say("Answer in German. Quiz me.", turn(kind, "goal"))
    reasons = [(await chat.say(f"It is {number}.", turn("remark"))).decision[1] for number in range(5)]
    assert reasons == ["none", "none", "reminder" if kind == "standing" else "none", "none", "none"]


async def test_a_standing_instruction_that_the_client_has_trimmed_comes_back_once(talk, seen):
    await talk.say("Answer in German. Quiz me.", turn("standing", "goal"))
    await talk.say("It is Lima.", turn("remark"))
    del talk.messages[:2]
    assert (await talk.say("It is Oslo.", turn("remark"))).decision == ("pass", "reminder")
    assert (await talk.say("It is Bern.", turn("remark"))).decision == ("pass", "none")
    assert (seen().count("Answer in German."), "Quiz me" in seen()) == (1, False)


async def a_changed_day(talk):
    await talk.say("Invite the team for Friday.", turn("goal", shape="draft"), "Join us on Friday.")
    await talk.say("Sorry, Thursday.", turn("condition", corrects=[("Invite", "Friday", "Thursday")]), "On Thursday.")


@pytest.mark.parametrize(
    ("text", "day"), [("Friday after all.", "Friday"), ("Make it Monday.", "Monday"), ("oops, monday", "monday")]
)
async def test_a_reminder_does_not_overrule_the_correction_in_front_of_it(talk, upstream, text, day):
    await a_changed_day(talk)
    heard = await talk.say(text, turn("condition", corrects=[("Invite", "Thursday", day)]), f"On {day}.")
    assert (heard.decision, upstream.prompt) == (("pass", "none"), talk.messages[:-1])

    assert (await talk.say("Make it warmer.", turn("revision"))).decision == ("pass", "reminder")
    assert f"“Thursday” is now “{day}”." in upstream.prompt[-1]["content"]
    assert "now “Thursday”" not in upstream.prompt[-1]["content"]


async def test_proceeding_in_the_middle_of_a_dialogue_tells_the_model_to_say_what_it_assumes(talk, upstream):
    await talk.say("My sync is stuck.", turn("goal"), "Pause it.")
    question = {"status": "unconfirmed", "text": "Which plan are you on?", "blocking": True}
    await talk.proxy.request("POST", f"{talk.path}/items", question)
    assert (await talk.say("Still stuck.", turn("condition"))).decision[0] == "block"

    assert (await talk.say("/proceed")).decision == ("pass", "reminder")
    assert upstream.prompt[-1]["content"].endswith(
        "Still open:\n- Which plan are you on?\nAnswer anyway. Make sensible assumptions, and say what you assumed."
    )
