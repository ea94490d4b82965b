"""A person's changes over REST, whatever the client does with its history afterwards."""

from tests.support.upstream import turn


async def change(chat, piece, **fields):
    ledger = await chat.ledger()
    item = next(item for item in (*ledger["confirmed"], *ledger["unconfirmed"]) if piece in item["text"])
    assert (await chat.proxy.request("PATCH", f"{chat.path}/items/{item['id']}", fields)).status == 200


async def answered_prerequisite(chat):
    await chat.proxy.request("PUT", chat.path, {})
    await chat.proxy.request("POST", f"{chat.path}/items", {"status": "unconfirmed", "text": "When?", "blocking": True})
    await change(chat, "When?", status="confirmed", text="9 May")


async def test_edits_hold_when_the_client_changes_an_earlier_message(chat, seen):
    await chat.say("Plan a dinner.", turn("goal"))
    await chat.say("No meat.", turn("condition"))
    await chat.say("We are six.", turn("condition"))
    await change(chat, "meat", status="withdrawn")
    await change(chat, "six", text="We are two.")
    chat.messages[0]["content"] = "Plan a lunch."
    assert (await chat.say("It is outdoors.", turn("goal", shape="problem"))).decision == ("restart", "edit")
    assert await chat.texts() == ["Plan a lunch.", "We are two.", "It is outdoors."]
    assert not any(old in seen() for old in ("dinner", "meat", "six"))


async def test_a_withdrawal_holds_for_a_client_that_sends_no_replies_back(chat, seen):
    await chat.say("No meat.")
    chat.messages.pop()
    await change(chat, "meat", status="withdrawn")
    await chat.say("Plan a dinner.")
    assert seen() == "[user] Plan a dinner."


async def test_what_the_user_writes_anew_holds_again(chat):
    await chat.say("No meat. Plan a dinner.")
    await change(chat, "meat", status="withdrawn")
    chat.messages.clear()
    await chat.say("No meat. Plan a lunch.")
    assert await chat.texts() == ["No meat.", "Plan a lunch."]


async def test_edited_sentences_do_not_run_into_each_other(chat, seen):
    await chat.say("Plan a dinner. We are six.", turn("condition"))
    await change(chat, "dinner", text="Plan a lunch")
    await change(chat, "six", text="We are two")
    await chat.say("Go on.")
    assert "Plan a lunch. We are two" in seen()


async def test_a_prerequisite_that_is_opened_again_asks_its_question(chat):
    await answered_prerequisite(chat)
    await change(chat, "9 May", status="unconfirmed", blocking=True)
    assert (await chat.say("Book a table.")).text.endswith("- When?")


async def test_an_answer_sent_back_with_its_question_keeps_one_question(chat, seen):
    await answered_prerequisite(chat)
    await change(chat, "9 May", text="When? → 10 May")
    await chat.say("Book a table.")
    assert (seen().count("When?"), "When? → 10 May" in seen()) == (1, True)
