"""The history stays, and a short note follows the user's newest words."""

import json

from inline_snapshot import snapshot

from tests.support.scenarios import Paced
from tests.support.upstream import turn


async def corrected(chat, reply="For all 12 guests."):
    """The reply breaks the ledger, and so does any second try."""
    await chat.say("Write an invitation. We are 12 guests on Monday.", turn("goal", "condition", shape="draft"))
    chat.proxy.upstream.replies.extend([reply] * 2)
    heard = await chat.say("Sorry, 9 guests.", turn("condition", corrects=[("12 guests", "12", "9")]))
    chat.proxy.upstream.replies.clear()
    return heard


async def test_a_correction_that_the_model_heeded_gets_no_reminder(talk, upstream):
    await corrected(talk, "For all 9 guests.")
    assert ((await talk.say("Warmer.", turn("revision"))).decision[1], upstream.prompt) == ("none", talk.messages[:-1])


async def test_a_long_dialogue_gets_no_reminder_without_evidence(start_proxy):
    chat = Paced(await start_proxy(shape=None, policy={"triggers": {"turns": 3}}), "chat", None, {}, {})
    await chat.say("Answer in German. Quiz me.", turn("standing", "goal"))
    assert [(await chat.say(f"It is {number}.", turn("remark"))).decision[1] for number in range(5)] == ["none"] * 5


async def test_a_reply_that_broke_the_ledger_gets_one_reminder(talk, upstream, seen):
    assert (await corrected(talk)).decision == ("pass", "none")
    assert (await talk.say("Warmer.", turn("revision"))).decision == ("pass", "reminder")
    assert seen() == snapshot("""\
[user] Write an invitation. We are 12 guests on Monday.
[assistant] Reply 1
[user] Sorry, 9 guests.
[assistant] For all 12 guests.
[user] Warmer.

(A reminder from earlier in our conversation. Heed it unless I have just changed it, and do not mention it.)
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


async def test_a_standing_instruction_that_the_client_has_trimmed_comes_back_once(talk, seen):
    await talk.say("Answer in German. Quiz me.", turn("standing", "goal"))
    await talk.say("It is Lima.", turn("remark"))
    del talk.messages[:2]
    assert (await talk.say("It is Oslo.", turn("remark"))).decision == ("pass", "reminder")
    assert (await talk.say("It is Bern.", turn("remark"))).decision == ("pass", "none")
    assert (seen().count("Answer in German."), "Quiz me" in seen()) == (1, False)


async def test_proceeding_in_the_middle_of_a_dialogue_tells_the_model_to_say_what_it_assumes(talk, upstream):
    await talk.say("My sync is stuck.", turn("goal"), "Pause it.")
    question = {"status": "unconfirmed", "text": "Which plan are you on?", "blocking": True}
    await talk.proxy.request("POST", f"{talk.path}/items", question)
    assert (await talk.say("Still stuck.", turn("condition"))).decision[0] == "block"

    assert (await talk.say("/proceed")).decision == ("pass", "reminder")
    assert upstream.prompt[-1]["content"].endswith(
        "Still open:\n- Which plan are you on?\nAnswer anyway. Make sensible assumptions, and say what you assumed."
    )
