"""Topics, series and standing instructions."""

import pytest
from inline_snapshot import snapshot

from tests.support.upstream import turn

LOW = {"triggers": {"turns": 2, "tokens": 60, "conflicts": 1, "revisions": 1}}


def back_to(text, *kinds, **fields):
    return turn(*kinds, goal=lambda id_of: id_of(text), **fields)


async def test_a_new_topic_inherits_no_conditions_and_a_return_finds_them_again(chat, seen):
    await chat.say("Plan a trip. The budget is 500.", turn("goal", "condition"))
    assert (await chat.say("Write a limerick.", turn("goal", goal="new"))).decision == ("pass", "none")
    assert await chat.texts() == ["Write a limerick."]
    await chat.say("About a goat.", turn("condition"))
    assert seen() == snapshot("""\
[user] Plan a trip. The budget is 500.
[assistant] Reply 1
[user] About a goat. Write a limerick.

Take every point above into account.\
""")
    await chat.say("For the trip, I want to go by train.", back_to("Plan a trip", "condition"))
    assert seen() == snapshot("""\
[user] Write a limerick.

About a goat.
[assistant] Reply 3
[user] Plan a trip. The budget is 500. For the trip, I want to go by train.

Take every point above into account.\
""")


async def test_a_standing_instruction_spans_goals_comes_last_and_can_be_withdrawn(chat, seen):
    await chat.say("Never use commas. Describe Rome.", turn("standing", "goal"))
    await chat.say("Describe a violin.", turn("goal", goal="new"))
    await chat.say("It is for a child.", turn("condition"))
    assert seen() == snapshot("""\
[user] Never use commas. Describe Rome.
[assistant] Reply 1
[user] It is for a child. Describe a violin.

Take every point above into account.

In your answer to this, follow my rules:
- Never use commas.\
""")
    await chat.say("Describe a piano.", turn("goal", goal="new"))
    assert seen().endswith("[user] Describe a piano.")
    heard = await chat.say("Commas are fine again.", turn("remark", corrects=[("Never use", "*", "")]))
    assert heard.decision == ("restart", "conflict")
    assert "Never use commas." not in seen()


async def test_a_standing_instruction_outlives_the_clients_trimming(chat, seen):
    await chat.say("Never use commas. Describe Rome.", turn("standing", "goal"))
    await chat.say("Describe a violin.", turn("goal", goal="new"))
    del chat.messages[:2]
    await chat.say("Describe a piano.", turn("goal", goal="new"))
    assert seen().endswith("Describe a piano.\n\nIn your answer to this, follow my rules:\n- Never use commas.")


@pytest.mark.parametrize("standing", [False, True], ids=["plain", "with a standing instruction"])
@pytest.mark.parametrize("later", ["next", "same"], ids=["read rightly", "read as the same goal"])
async def test_a_series_of_passages_never_gets_an_old_one_translated_again(
    start_proxy, upstream, seen, standing, later
):
    chat = (await start_proxy(policy=LOW)).conversation()
    opening = turn("standing" if standing else "condition", "goal", "material")
    await chat.say("Use British spelling.\nTranslate into English.\nDas ist Absatz 0.", opening, "Passage 0.")
    reminders = []
    for number in range(1, 9):
        reading = turn("material", goal="next" if number == 1 else later)
        heard = await chat.say(f"Das ist Absatz {number}.", reading, f"Passage {number}.")
        # Every older passage in the prompt is followed by its translation.
        waiting = upstream.prompt[-1]["content"]
        assert (waiting.count("Absatz"), f"Absatz {number}." in waiting) == (1, True)
        assert all(f"Passage {old}." in seen() for old in range(number) if f"Absatz {old}." in seen())
        assert heard.decision[0] == "pass"
        reminders += [waiting] * (heard.decision[1] == "reminder")
    assert reminders == []


async def test_a_condition_added_along_a_series_holds_for_later_passages(chat, seen):
    await chat.say("Translate into English.\nGuten Tag.", turn("goal", "material"))
    await chat.say("Wie geht es?", turn("material", goal="next"))
    await chat.say("Be informal.", turn("condition"))
    await chat.say("/restart Bis bald.", turn("material", goal="next"))
    assert seen() == snapshot("""\
[user] Translate into English.
Guten Tag.
[assistant] Reply 1
[user] Wie geht es?

Be informal.
[assistant] Reply 3
[user] Bis bald.\
""")


async def test_sixty_turns_on_three_goals_keep_each_goals_conditions_apart(chat, upstream, seen):
    goals = {"trip": "Plan my trip.", "essay": "Draft my essay.", "garden": "Design my garden."}
    live, gone = {topic: [] for topic in goals}, []
    await chat.say("Never use commas.", turn("standing", wants="talk"))
    for topic, goal in goals.items():
        await chat.say(goal, turn("goal", goal="new"), f"Draft of the {topic}.")

    for visit in range(14):
        topic = list(goals)[visit % 3]
        first, second, third = (f"The {topic} needs thing {visit}{letter}." for letter in "abc")
        stale = [f"Draft {visit}{letter}" for letter in "ab"]
        heard = [
            await chat.say(first, back_to(goals[topic], "condition"), stale[0]),
            await chat.say(second, turn("condition"), stale[1]),
            await chat.say(third, turn("condition", corrects=[(second, "*", "")]), f"Final {visit}"),
        ]
        live[topic] += [first, third]
        gone.append(second)
        assert [answer.decision[1] for answer in heard] == ["new_condition", "new_condition", "conflict"]
        brief = upstream.prompt[-1]
        _, _, own = brief["content"].partition(live[topic][0])
        assert all(condition in own for condition in live[topic][1:])
        assert not any(condition in own for other in goals if other != topic for condition in live[other])
        assert not any(text in brief["content"] for text in (*gone, "Draft 0", *stale, "Final"))
        assert (goals[topic] in own, own.endswith("- Never use commas.")) == (True, True)

        assert (await chat.say("Why that?", turn("remark", wants="talk"))).decision == ("pass", "none")
        assert f"[assistant] Final {visit}\n[user] Why that?" in seen()
    assert len(upstream.answered) == 60


async def test_a_conversation_in_korean_is_held_in_korean(chat, seen):
    opening = turn("standing", "goal", missing=["며칠 동안 가시나요?"], language="ko")
    heard = await chat.say("항상 존댓말로 답해 주세요. 부산 여행 일정을 짜 주세요.", opening)
    assert heard.text == "답변 전에 확인이 필요합니다:\n- 며칠 동안 가시나요?"
    await chat.say("3일이요. 예산은 50만 원입니다.", turn("condition"), "첫째 날은 해운대입니다.")
    heard = await chat.say("아, 예산은 30만 원이에요.", turn("condition", corrects=[("50만", "50만", "30만")]))
    assert heard.decision == ("restart", "conflict")
    assert seen() == snapshot("""\
[user] 3일이요. 예산은 30만 원입니다. 아, 예산은 30만 원이에요. 부산 여행 일정을 짜 주세요.

위의 내용을 모두 반영해 주세요.

여기에 답할 때 다음 규칙을 따르세요:
- 항상 존댓말로 답해 주세요.\
""")
    assert (await chat.say("/ledger")).text == snapshot("""\
목표: 부산 여행 일정을 짜 주세요.

확정:
- 항상 존댓말로 답해 주세요.
- 3일이요.
- 예산은 30만 원입니다.
- 아, 예산은 30만 원이에요.\
""")
