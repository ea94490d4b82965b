import json

import pytest
from aiohttp import web

from tests.evals.replay.support import ATTEMPT, assistant, jars, user
from tests.support.upstream import calling, id_in, turn

ASKS_FOR_A_DAY = '[[profiles.booking.prerequisites]]\nname = "day"\nquestion = "On which day?"'
HELLO = {"model": "model", "messages": [user("Hello."), assistant("Hello!")]}


def refusing(status, message):
    async def refuse(*_):
        return web.json_response({"error": {"message": message}}, status=status)

    return refuse


@pytest.mark.parametrize(("needs", "lost"), [([1], (1, 1)), ([], None)])
async def test_a_restart_is_reported_with_the_reply_that_it_dropped(replay, upstream, needs, lost):
    upstream.turn_readings += [turn("goal"), turn("condition")]
    run = await replay([jars(needs=needs)])
    first, second = run.turns
    assert (first["action"], first["changed"], first["left_out"]) == ("pass", False, [])
    assert (second["action"], second["reason"]) == ("restart", "new_condition")
    assert second["left_out"] == [{"what": "reply", "text": ATTEMPT, "reply": 1}]
    assert run.counts.get("needed_reply_lost") == lost
    assert (run.counts["restarted"], run.counts["prompts_extended"], run.counts["no_wait"]) == ((1, 2), (0, 1), (0, 1))
    assert run.counts["analyst_calls"] == (len(upstream.analysed), 2)
    assert not upstream.answered


async def test_a_history_that_is_left_alone_loses_nothing_and_only_grows(replay):
    run = await replay([jars(needs=[1])], config="[policy]\nrestarts = false")
    assert (run.counts["needed_reply_lost"], run.counts["prompts_extended"]) == ((0, 1), (1, 1))
    assert run.summary["measures"]["answerer_tokens"]["value"] == 1


async def test_a_profile_blocks_and_the_recording_goes_on(replay):
    run = await replay([jars()], "--profile", "booking", config=ASKS_FOR_A_DAY)
    assert "On which day?" in run.turns[0]["said_instead"]
    assert run.turns[0]["bill"]["answerer"]["calls"] == 0
    assert (run.counts["clear_blocked"], run.counts["vague_blocked"]) == ((1, 1), (1, 1))


async def test_a_tool_result_is_a_request_and_no_turn(replay):
    tools = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
    result = {"role": "tool", "tool_call_id": "call_1", "content": "Rain"}
    said = [user("Weather in Graz?"), calling("weather", city="Graz"), result, assistant("It rains.")]
    run = await replay([{"model": "model", "tools": tools, "messages": said}])
    assert [row["reason"] for row in run.turns] == ["none", "tool_loop"]
    assert (run.summary["turns"], run.summary["requests"]) == (1, 2)


async def test_a_second_run_calls_no_model_and_gives_the_same_report(replay, upstream):
    upstream.turn_readings += [turn("goal"), turn("condition")]
    first, calls = await replay([jars()]), len(upstream.requests)
    second = await replay([jars()])
    assert len(upstream.requests) == calls
    assert (second.summary, second.turns) == (first.summary, first.turns)


async def test_a_conversation_that_met_an_outage_is_in_no_figure_until_a_later_run(replay, upstream):
    upstream.turn_readings += [turn("goal"), refusing(503, "Overloaded")]
    rows = [HELLO, jars()]
    run = await replay(rows, status=1)
    assert run.summary["conversations"] == 1
    assert [(failure["row"], "Overloaded" in failure["error"]) for failure in run.summary["failures"]] == [(1, True)]
    assert (await replay(rows)).summary["conversations"] == 2


async def test_a_refused_key_stops_the_run_and_is_not_repeated(replay, upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    upstream.routes["/v1/chat/completions"] = refusing(401, "Wrong key: sk-secret")
    output = (await replay([jars(name) for name in "abcd"], status=2)).output
    assert "status 401" in output
    assert "sk-secret" not in output
    assert [request.headers["authorization"] for request in upstream.requests] == ["Bearer sk-secret"]


async def test_nonsense_from_the_analyst_is_a_degraded_turn(replay, upstream):
    upstream.turn_readings += ["no form"] * 3
    run = await replay([HELLO])
    assert run.counts["degraded"] == (1, 1)
    assert "Requests degraded: 1 (analyst_invalid" in run.output


async def test_labels_reach_no_model(replay, upstream):
    upstream.turn_readings += [turn("goal"), turn("condition")]
    upstream.replies += ["One", "Two", "Verdict: A", "Verdict: A"]
    await replay([jars(needs=[1], kind="corrects", rating="mark-of-ours")], "--judge", "judge")
    assert len(upstream.answered) == 4
    shown = json.dumps([[m for m in body["messages"] if m["role"] != "system"] for body in upstream.analysed])
    assert not any(word in shown + json.dumps(upstream.answered) for word in ("mark-of-ours", "needs", "vague"))


async def test_the_page_shows_users_text_as_text(replay, upstream):
    upstream.turn_readings += [turn("goal"), turn("condition")]
    run = await replay([jars("<script>alert(1)</script> \ud83d")])
    assert "<script" not in run.page
    assert "How many &lt;script&gt;alert(1)" in run.page


async def test_an_unknown_profile_is_named(replay):
    result = await replay([HELLO], "--profile", "boking", config=ASKS_FOR_A_DAY, status=2)
    assert "no profile named boking. It has: booking." in result.output


async def test_what_left_the_prompt_is_listed_once_and_counted_on_each_turn(replay, upstream):
    upstream.turn_readings += [turn("goal"), turn("condition"), turn("remark", wants="talk")]
    row = jars()
    row["messages"] += [user("Is that many?"), assistant("Yes.")]
    last = (await replay([row])).turns[-1]
    assert (last["action"], last["changed"], last["extends"]) == ("pass", True, True)
    assert (last["replies_left_out"], last["left_out"]) == ([1], [])
    assert last["prompt"] == {"repeated": 1, "new": [assistant("42"), user("Is that many?")]}


async def test_an_exported_session_replays_as_it_happened(replay, upstream, proxy):
    chat = proxy.conversation(system="Be brief.")
    await chat.say("How many jars are on 6 shelves?", turn("goal"), ATTEMPT)
    await chat.say("Each shelf holds 7.", turn("condition"))
    export = await proxy.get(f"{chat.path}/export")
    upstream.turn_readings += [turn("goal"), turn("condition")]
    first, second = (await replay([export])).turns
    assert (first["id"], first["action"], second["action"]) == ("chat", "pass", "restart")
    assert second["prompt"]["new"] == upstream.prompt[1:]


@pytest.mark.parametrize("body", [{"error": "Busy"}, {"choices": [{"message": {"content": 7}}]}, []])
async def test_an_error_sent_with_status_200_is_not_cached(replay, upstream, body):
    async def respond(*_):
        return web.json_response(body)

    upstream.turn_readings.append(respond)
    assert "not a chat completion" in (await replay([HELLO], status=2)).output
    assert (await replay([HELLO])).counts["degraded"] == (0, 1)


async def test_a_reply_that_broke_the_ledger_and_the_reminder_after_it_are_reported(replay, upstream):
    said = [user("Write a menu with no meat."), assistant("Soup, then roast beef."), user("Add a dessert.", needs=[1])]
    upstream.turn_readings += [turn("condition", shape="draft"), turn("revision")]
    upstream.reply_readings.append(lambda shown: {"breaks": [{"item": id_in(shown, "no meat"), "quote": "roast beef"}]})
    run = await replay([{"model": "model", "messages": [*said, assistant("Soup, risotto, figs.")]}], config="")
    first, second = run.turns
    assert [breach["quote"] for breach in first["breaches"]] == ["roast beef"]
    assert (second["reason"], second["shape"], second["left_out"]) == ("reminder", "draft", [])
    assert "no meat" in second["reminder"]
    assert "Givens adds this reminder" in run.page
    assert (run.counts["broke_ledger"], run.counts["reminded"]) == ((1, 2), (1, 2))
    assert (run.counts["no_wait"], run.counts["prompts_extended"]) == ((1, 1), (1, 1))
    assert run.counts["analyst_calls"] == (len(upstream.analysed), 2)


async def test_an_outage_after_the_last_reply_still_fails_its_conversation(replay, upstream):
    upstream.turn_readings += [turn("goal", shape="dialogue"), refusing(503, "Overloaded")]
    assert "Overloaded" in (await replay([jars()], config="", status=2)).output
