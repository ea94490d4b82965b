"""Everyday conversations that a careless restart makes worse. Each prompt must be at least as good as the history."""

import pytest
from inline_snapshot import snapshot

from tests.support.scenarios import Paced
from tests.support.upstream import turn

MENU = "Vorspeise: Linsensalat\nHauptgang: Rinderbraten mit Klößen\nDessert: Apfelstrudel\nZusammen etwa 70 Euro."
PARSER = """```python
import re
SCALE = {"k": 1000, "m": 1000000}
SIZE = re.compile(r"(\\d+)([km])")

def parse_size(text):
    return sum(int(n) * SCALE[u] for n, u in SIZE.findall(text))
```"""
GUARDED = "```python\ndef parse_size(text):\n    if text is None:\n        return None\n    {}\n```"
LETTER = "Dear Ms. Y,\n\nMy tap has been dripping since {}. Could someone come by {}? {}\n\nBest wishes,\nSam"
THURSDAY = turn("remark", "condition", corrects=[("landlady", "Friday", "Thursday")])
HOTELS = "1. Casa Azul, about €150\n2. Rio Lodge, about €140\n3. Villa Norte, about €110"


def picking(segment, reply, quote):
    return lambda id_of: [{"segment": id_of(segment), "reply": id_of(reply), "quote": quote}]


def replies_in(upstream):
    return [message["content"] for message in upstream.prompt if message["role"] == "assistant"]


async def test_a_new_fact_keeps_the_draft_that_the_user_liked(talk, upstream):
    await talk.say("Plane ein Essen für vier. Es darf 80 Euro kosten.", turn("goal", "condition", shape="draft"), MENU)
    heard = await talk.say("klingt gut! Mein Bruder isst kein Fleisch", turn("remark", "condition", language="de"))
    assert (heard.decision, upstream.prompt) == (("pass", "none"), talk.messages[:-1])


async def test_a_new_requirement_keeps_the_code(talk, upstream):
    await talk.say("write parse_size for strings like 3k", turn("goal", shape="draft"), PARSER)
    heard = await talk.say("it should also cope with None", turn("condition"))
    assert (heard.decision, upstream.prompt, await talk.shape()) == (("pass", "none"), talk.messages[:-1], "draft")


async def letter(talk):
    versions = [
        LETTER.format("Monday", "Friday", ""),
        LETTER.format("Monday", "Friday", "I am in after four."),
        LETTER.format("Sunday", "Friday", "I am in after four."),
        "1. A dripping tap\n2. A small favour",
        "Subject: A small favour\n\n" + LETTER.format("Sunday", "Friday", "I am in after four, in flat 2."),
    ]
    readings = [
        turn("goal", shape="draft"),
        turn("remark", "revision"),
        turn("remark", "condition", corrects=[("landlady", "Monday", "Sunday")]),
        turn("goal"),
        turn("remark", "condition", picks=picking("2nd", "favour", "A small favour")),
    ]
    texts = [
        "write to my landlady, the tap has dripped since Monday and I want it mended by Friday",
        "love it. oh and say I'm in after four",
        "perfect, leave the rest alone. sorry, it has dripped since Sunday not Monday",
        "give me 2 subject lines",
        "2nd one. also I'm in flat 2",
    ]
    for text, reading, version in zip(texts, readings, versions, strict=True):
        await talk.say(text, reading, version)
    return versions


async def test_a_last_correction_sees_the_letter(talk, upstream):
    versions = await letter(talk)
    heard = await talk.say("one last thing, make it Thursday instead of Friday", turn("condition"))
    assert (heard.decision, replies_in(upstream)) == (("pass", "none"), versions)
    assert upstream.prompt[-1] == talk.messages[-2]


async def test_a_restart_of_a_draft_keeps_its_latest_version_and_ends_with_the_newest_words(talk, seen):
    await letter(talk)
    await talk.say("/restart great. make it Thursday instead of Friday", THURSDAY)
    assert seen() == snapshot("""\
[user] Earlier requests of mine, already carried out:
write to my landlady, the tap has dripped since Sunday and I want it mended by Thursday

love it. oh and say I'm in after four

perfect, leave the rest alone. sorry, it has dripped since Sunday not Monday

And then:

give me 2 subject lines
[assistant] 1. A dripping tap
2. A small favour
[user] 2nd one. also I'm in flat 2
[assistant] Subject: A small favour

Dear Ms. Y,

My tap has been dripping since Sunday. Could someone come by Friday? I am in after four, in flat 2.

Best wishes,
Sam
[user] What has changed:
- “Monday” is now “Sunday”.
- “Friday” is now “Thursday”.

The latest version above is the one to change. Keep whatever I do not ask you to change.

My present request:

great. make it Thursday instead of Friday\
""")


async def test_a_withdrawn_pick_keeps_the_plan(talk, upstream):
    plan = "Rio Lodge it is.\nDay 1: the old town\nDay 2: the coast"
    await talk.say("suggest 3 hotels in Porto", turn("goal", shape="draft"), HOTELS)
    await talk.say(
        "the second one. plan my days", turn("remark", "goal", picks=picking("second", "Azul", "Rio Lodge")), plan
    )
    await talk.say("ugh that hotel is shut", turn("condition", corrects=[("second one", "*", "")]), "Then Casa Azul.")
    assert upstream.prompt == talk.messages[:-1]
    assert (await talk.say("ok, and what about the evenings?", turn("goal"))).decision == ("pass", "none")
    assert replies_in(upstream) == [HOTELS, plan, "Then Casa Azul."]


@pytest.mark.parametrize("command", ["", "/restart "], ids=["pass", "restart"])
async def test_tried_that_keeps_what_it_points_at(talk, upstream, command):
    steps = ["Use the host's own address.", "Which port does it listen on?", "Open that port in the firewall."]
    await talk.say(
        "my app can't reach the database, timeout. ubuntu 22.04.", turn("goal", "condition", shape="dialogue"), steps[0]
    )
    await talk.say("tried that, still fails", turn("condition"), steps[1])
    await talk.say(
        "5433. now it says access denied", turn("condition", corrects=[("reach", "timeout", "access denied")]), steps[2]
    )
    newest = "oh wait, it's debian 12 not ubuntu"
    await talk.say(command + newest, turn("condition", corrects=[("ubuntu", "ubuntu 22.04", "debian 12")]))
    assert replies_in(upstream) == steps
    assert newest in upstream.prompt[-1]["content"]
    # The first reply must not seem to answer an error that came later.
    assert "denied" not in upstream.prompt[0]["content"]


@pytest.fixture
async def support(start_proxy):
    system = {"name": "system", "question": "Windows or macOS?", "values": ["Windows", "macOS"], "topic": "a fault"}
    policy = {"gate": "declared", "prerequisites": [system], "context": [["<article>", "</article>"]]}
    return Paced(await start_proxy(shape=None, policy=policy), "chat", "You are a help desk.", {}, {})


async def test_a_prerequisite_blocks_only_its_own_kind_of_request(support):
    heard = await support.say("How do I get a refund?", turn("goal", off_topic=lambda id_of: [id_of("Windows or")]))
    assert heard.decision == ("pass", "none")
    assert (await support.say("Also, sync is stuck.", turn("goal", goal="new"))).decision == ("block", "prerequisites")


async def test_an_analyst_cannot_call_a_prerequisite_off_topic_that_has_no_topic(start_proxy):
    chat = (await start_proxy(policy={"prerequisites": [{"name": "day", "question": "Which day?"}]})).conversation()
    assert (await chat.say("Hello.", turn("goal", off_topic=lambda id_of: [id_of("day")]))).decision[0] == "block"


@pytest.mark.parametrize(
    ("answer", "correction"),
    [
        ("macOS", turn("condition", corrects=[("→ macOS", "macOS", "Windows")])),
        ("macOS", turn("condition", corrects=[("→ macOS", "*", "Windows")])),
        ("a macbook", turn("condition", corrects=[("macbook", "macbook", "Windows")])),
        ("macOS", turn("condition", corrects=[("→ macOS", "*", "")], answers=[("Windows or", "Windows")])),
    ],
)
async def test_a_corrected_answer_does_not_block_again(support, answer, correction):
    await support.say("Sync is stuck.", turn("goal"))
    await support.say(answer, turn("condition", answers=[("Windows or", "macOS")]), "Restart the app.")
    await support.say("sorry, Windows", correction, "Restart the PC.")
    assert (await support.say("still stuck", turn("condition"))).decision[0] == "pass"
    assert (await support.ledger())["unconfirmed"] == []


@pytest.mark.parametrize("shape", ["problem", "dialogue"])
async def test_an_article_stays_for_as_long_as_the_client_sends_it(start_proxy, seen, shape):
    chat = (await start_proxy(shape=shape, policy={"context": [["<article>", "</article>"]]})).conversation()
    await chat.say("sync is stuck\n<article>1) Pause. 2) Clear the cache.</article>", turn("goal"), "Pause it.")
    await chat.say("/restart did that, still stuck", turn("condition"))
    assert seen().count("2) Clear the cache.") == 1
    chat.messages[0] = {"role": "user", "content": "sync is stuck"}
    await chat.say("Thanks.", turn("remark", wants="talk"))
    assert "cache" not in seen()


async def test_the_users_own_edit_comes_last_and_every_name_is_still_defined(talk, upstream):
    await talk.say("write parse_size for strings like 3k", turn("goal", shape="draft"), PARSER)
    for step in ("by_regex", "by_hand", "by_regex_again"):
        reply = GUARDED.format(f"return sum(int(n) * SCALE[u] for n, u in re.findall(text)) # {step}")
        await talk.say(f"now do it {step}", turn("revision"), reply)
    newest = "I changed it a bit\n```python\ndef to_bytes(text):\n    return SIZE.findall(text)\n```\nadd g too"
    await talk.say(f"/restart {newest}", turn("condition", "material", "revision"))
    assert upstream.prompt[-1]["content"].endswith(newest)
    assert PARSER in replies_in(upstream)
    assert len(replies_in(upstream)) == 3


async def test_a_return_to_a_topic_can_withdraw_what_was_assumed_there(talk, upstream, readings):
    plan = "Tue: 3 km\nThu: intervals\nSun: a long run"
    readings[plan] = {"findings": [{"kind": "assumption", "quote": "Tue: 3 km", "text": "Tue is free."}]}
    await talk.say("a running plan for a 10k", turn("goal", shape="draft"), plan)
    await talk.say("unrelated, a name for my bakery?", turn("goal", goal="new", shape="draft"), "Wild Rise")
    back = turn("condition", goal=lambda id_of: id_of("running plan"), corrects=[("Tue is free", "*", "")])
    await talk.say("for the running, I can't do tuesdays", back)
    assert upstream.prompt == talk.messages[:-1]
    assert (await talk.texts("assumptions"), await talk.texts("withdrawn")) == ([], ["Tue is free."])


async def test_a_question_that_nobody_answers_lapses(talk, readings):
    question = {"kind": "question", "quote": "Which hotel is closed?"}
    readings["Here is a plan. Which hotel is closed?"] = {"findings": [question]}
    await talk.say("Plan a trip.", turn("goal", shape="draft"), "Here is a plan. Which hotel is closed?")
    assert await talk.texts("unconfirmed") == ["Which hotel is closed?"]
    for text in ("Add a museum.", "Add a park.", "Add a beach."):
        await talk.say(text, turn("revision"))
    assert await talk.texts("unconfirmed") == []


async def test_a_pick_that_the_analyst_saw_cut_short_gets_its_whole_line(talk):
    await talk.say("suggest 3 hotels in Porto", turn("goal", shape="draft"), HOTELS)
    await talk.say("the cheaper one", turn("remark", picks=picking("cheaper", "Azul", "lla Norte")))
    assert "3. Villa Norte, about €110 → the cheaper one" in await talk.texts()


async def test_a_history_that_arrives_whole_is_left_as_it_is(talk, upstream):
    for number in range(48):
        talk.messages += [{"role": "user", "content": f"What is town {number} known for?"}]
        talk.messages += [{"role": "assistant", "content": f"Town {number} is known for its bridge."}]
    upstream.turn_readings.extend([turn("goal", shape="problem")] * 20)
    assert (await talk.say("What is town 48 known for?")).decision == ("pass", "none")
    assert upstream.prompt == talk.messages[:-1]
    assert all(item["sorted"] for item in (await talk.ledger())["confirmed"])
    assert len(upstream.analysed) <= 12
    await talk.say("/restart")
    assert upstream.prompt[:97] == talk.messages[:97]


async def test_speakers_keep_their_names(talk, upstream, seen):
    for name, text in (("ana", "I love peanuts. Pick a dish for each of us."), ("ben", "I am allergic to peanuts.")):
        talk.messages.append({"role": "user", "name": name, "content": text})
        await talk.send(turn("condition", "goal", shape="problem"))
    talk.messages.append({"role": "user", "name": "ana", "content": "/restart"})
    assert (await talk.send()).decision == ("restart", "requested")
    assert (upstream.prompt[:4], await talk.shape()) == (talk.messages[:4], "dialogue")
