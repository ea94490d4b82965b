"""Restarts on a count, the model's window, and where a turn is sent."""

import pytest
from inline_snapshot import snapshot

from givens.core.chat.messages import tokens_in
from tests.support.scenarios import FIXED
from tests.support.upstream import ANALYST, FakeUpstream, calling, turn

OFF = {"turns": 0, "tokens": 0, "conflicts": 0, "revisions": 0}
LOOK = [{"type": "function", "function": {"name": "look"}}]


def only(**limit):
    return FIXED | {"triggers": OFF | limit}


@pytest.mark.parametrize(("trigger", "limit"), [("turns", 3), ("tokens", 50), ("revisions", 2)])
async def test_a_count_past_its_limit_restarts_from_the_latest_version(start_proxy, seen, trigger, limit):
    chat = (await start_proxy(policy=only(**{trigger: limit}))).conversation()
    await chat.say("Write a slogan.", turn("goal"), "Version 0.")
    texts = ("Shorter.", "Warmer.", "Bolder.", "Calmer.")
    heard = [await chat.say(text, turn("revision"), f"Version {n}.") for n, text in enumerate(texts, 1)]
    assert [answer.decision[1] for answer in heard] == ["none", "none", trigger, "none"]
    assert seen() == snapshot("""\
[user] Write a slogan.

Shorter.
[assistant] Version 1.
[user] Warmer.
[assistant] Version 2.
[user] Bolder.
[assistant] Version 3.
[user] Calmer.\
""")


async def test_conflicts_can_be_counted_instead_of_restarting_at_once(start_proxy, seen):
    chat = (await start_proxy(policy=only(conflicts=1) | {"restart_at_once": []})).conversation()
    await chat.say("Plan a dinner. We are six.", turn("goal", "condition"))
    assert (await chat.say("We are nine.", turn("condition", corrects=[("six", "*", "")]))).decision[1] == "none"
    heard = await chat.say("We are ten.", turn("condition", corrects=[("nine", "*", "")]))
    assert heard.decision == ("restart", "conflicts")
    assert seen() == snapshot("""\
[user] We are ten. Plan a dinner.

Take every point above into account.\
""")


async def test_a_restart_on_a_count_does_not_bring_back_talk_about_an_old_value(start_proxy, seen, readings):
    chat = (await start_proxy(policy=only(turns=1))).conversation()
    readings["Six, noted. Any wishes?"] = {"kind": "talk"}
    await chat.say("Plan a dinner. We are six.", turn("goal", "condition"), "Six, noted. Any wishes?")
    await chat.say("We are nine.", turn("condition", corrects=[("six", "*", "")]), "Roast for nine.")
    await chat.say("/ledger")
    assert (await chat.say("Shorter.", turn("revision"))).decision == ("restart", "turns")
    assert "six" not in seen().lower().replace("“we are six.” no longer holds", "")


async def test_no_trigger_fires_within_a_tool_loop(start_proxy, upstream):
    chat = (await start_proxy(policy=only(tokens=50))).conversation(tools=LOOK)
    await chat.say("Find a hotel.", turn("goal"), calling("look"))
    for number in (1, 2):
        reply = calling("look", "call_2") if number == 1 else "Found one."
        assert (await chat.tool_result("x " * 200, f"call_{number}", reply)).decision == ("pass", "tool_loop")
        assert upstream.prompt == chat.messages[:-1]
    assert (await chat.say("Shorter.", turn("revision"))).decision == ("restart", "tokens")


async def test_older_material_gives_way_to_a_reference_and_comes_back_when_wanted(start_proxy, seen):
    chat = (await start_proxy(context_window=1000)).conversation(max_tokens=100)
    lease, recipe = (f"{name}: {f'{name} clause, ' * 140}end" for name in ("Lease", "Recipe"))
    await chat.say(f"Summarise my lease.\n{lease}", turn("goal", "material"))
    heard = await chat.say(f"Check my recipe.\n{recipe}", turn("goal", "material", goal="new"))
    assert (heard.decision, heard.degraded) == (("restart", "tokens"), None)
    assert seen().replace(recipe, "RECIPE") == snapshot("""\
[user] Earlier topics and material, left out here:
- Summarise my lease.
- Lease: Lease clause, Lease clause, Lease clause, Le … clause, Lease clause, end

Check my recipe.
RECIPE\
""")
    heard = await chat.say("When does the lease end?", turn("remark", goal=lambda id_of: id_of("my lease")))
    assert heard.degraded is None
    assert (lease in seen(), recipe in seen()) == (True, False)


@pytest.mark.parametrize("restarts", [True, False])
async def test_what_is_confirmed_and_cannot_fit_is_said_and_not_cut(start_proxy, seen, restarts):
    chat = (await start_proxy(context_window=300, policy={"restarts": restarts})).conversation()
    document = "word, " * 400 + "end"
    await chat.say("Proofread what follows.", turn("goal"))
    await chat.say("/restart")
    assert (await chat.say(document, turn("material"))).degraded == "over_budget"
    assert document in seen()


async def test_the_view_of_a_client_that_trims_stays_bounded_with_no_window_known(start_proxy, upstream):
    chat = (await start_proxy(policy=only(tokens=200))).conversation()
    await chat.say("Describe town 0.", turn("goal"))
    await chat.say("/restart")
    for number in range(1, 20):
        del chat.messages[:-2]
        await chat.say(f"Describe town {number}.", turn("goal", goal="new"), f"Town {number} is " + "very " * 50)
        assert tokens_in(upstream.prompt) < 600


async def test_at_turn_200_both_prompts_are_within_their_budgets(start_proxy, upstream):
    chat = (await start_proxy(context_window=2000)).conversation(max_tokens=200)
    await chat.say("Never use commas.", turn("standing"))
    for number in range(2, 201):
        reading = turn("condition") if number % 10 > 2 else turn("goal", "material", goal="new")
        text = f"Point {number} is {'a detail, ' * 8}and no more.\nSee note {number}: {'text, ' * 20}end"
        # The SDK takes longer over a long history than the proxy does, so only the last turns send all of it.
        whole = chat.messages
        chat.messages = whole[-4:] if number < 199 else list(whole)
        heard = await chat.say(text, reading, f"Answer {number}: {'words ' * 60}")
        chat.messages = whole + chat.messages[-2:]
        assert heard.degraded is None
    assert tokens_in(chat.messages) > 30_000
    assert max(tokens_in(body["messages"]) for body in upstream.answered) <= 1800
    assert max(tokens_in(body["messages"]) for body in upstream.analysed) <= 8000
    assert "Never use commas." in str(upstream.prompt)


async def test_a_restart_and_its_tool_loop_go_to_a_stronger_model(start_proxy, upstream):
    route = {"model": "strong", "reasoning_effort": "high"}
    chat = (await start_proxy(policy=FIXED | {"routing": {"restart": route}})).conversation(tools=LOOK)
    await chat.say("Find a hotel.", turn("goal"))
    await chat.say("In Oslo.", turn("condition"), calling("look"))
    await chat.tool_result("Bristol")
    await chat.say("Thanks.", turn("remark", wants="talk"))
    sent = [(body["model"], body.get("reasoning_effort")) for body in upstream.answered]
    assert sent == [("model", None), ("strong", "high"), ("strong", "high"), ("model", None)]


async def test_repeated_revisions_go_to_a_stronger_model(start_proxy, upstream):
    routing = {"revisions": {"model": "strong"}, "after_revisions": 2}
    chat = (await start_proxy(policy={"routing": routing})).conversation()
    for kind in ("goal", "revision", "revision", "remark"):
        await chat.say(f"A {kind}.", turn(kind))
    assert [body["model"] for body in upstream.answered] == ["model", "model", "strong", "model"]


async def test_the_analyst_can_be_on_another_server(start_proxy, upstream):
    async with FakeUpstream().serve() as other:
        chat = (await start_proxy(models={ANALYST: {"url": other.url, "key": "sk-other"}})).conversation()
        other.turn_readings.extend([turn("goal"), turn("condition")])
        await chat.say("Plan a dinner.")
        assert (await chat.say("No meat.")).decision == ("restart", "new_condition")
        assert (other.answered, upstream.analysed, len(upstream.answered)) == ([], [], 2)
