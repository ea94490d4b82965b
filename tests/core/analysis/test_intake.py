"""Faults that are reported of memory layers, in each wire format."""

import pytest

from givens.core.analysis.intake import adds_more_than, take_in
from givens.core.chat.history import read_history
from givens.core.gate.policy import Policy
from givens.core.ledger.session import Session
from tests.support.speakers import SPEAKERS, SYSTEM
from tests.support.upstream import turn


@pytest.fixture(params=SPEAKERS)
def user(request, proxy):
    return SPEAKERS[request.param](proxy, headers={"x-session-id": "chat"})


async def confirmed(proxy):
    return [item["text"] for item in (await proxy.get("/api/sessions/chat/ledger"))["confirmed"]]


async def test_a_move_leaves_one_home_and_only_the_users_words_are_confirmed(proxy, user):
    await user.say("Find me a dentist.", turn("goal", missing=["Where do you live?"]))
    await user.say("I live in Lyon.", turn("condition"))
    await user.say("I moved to Oslo.", turn("condition", corrects=[("Lyon", "I live in Lyon.", "")]))
    await user.say("Thanks.", turn("remark", wants="talk"))

    texts = await confirmed(proxy)
    assert "I moved to Oslo." in texts
    assert set(texts) <= {"Find me a dentist.", "I moved to Oslo.", "Thanks."}
    assert SYSTEM not in str(await proxy.get("/api/sessions/chat/ledger"))


async def test_editing_turn_two_of_five_leaves_nothing_of_the_old_turns(proxy, upstream, user):
    await user.say("Plan a trip.", turn("goal"))
    for number in range(2, 6):
        await user.say(f"Old condition {number}.", turn("condition"), f"Old answer {number}.")
    del user.history[2:]
    await user.say("To Oslo.", turn("condition"))

    assert await confirmed(proxy) == ["Plan a trip.", "To Oslo."]
    assert b"Old" not in upstream.raw[-1]


POLICY = Policy(context=(("<doc>", "</doc>"),))


@pytest.mark.parametrize(
    "content",
    [
        "One. Two.\nThree.",
        "/restart <doc>One. Two.</doc>Three.",
        "Box 1.\n" * 300,
        [{"type": "text", "text": "One. Two."}, *[{"type": "file", "file": {"file_id": "f"}}] * 50],
    ],
)
def test_the_count_beforehand_is_that_of_the_items_entered(content):
    said = {"role": "user", "content": content}
    steps = read_history([said, {"role": "assistant", "content": "One. Two."}, said], POLICY.context).steps
    take_in(session := Session(), steps, POLICY)
    count = len(session.ledger.items)
    assert [adds_more_than(room, steps, POLICY.context) for room in (count - 1, count)] == [True, False]
