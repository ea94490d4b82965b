"""Promise 8, through each official SDK."""

import asyncio
import json

import pytest
from aiohttp import web

from givens.service.turn import flow
from tests.support.library import user
from tests.support.operations import Held, until
from tests.support.requests import PATHS, asking, dripping, failing, turns_of
from tests.support.speakers import SPEAKERS, STATEFUL
from tests.support.upstream import CHAT, calling, completion, turn

NO_PARIS = {"checks": [{"kind": "text", "value": "Paris", "max": 0}]}
SHORT = {"checks": [{"kind": "words", "max": 3}]}
LONG = "One two three four five."


def paced(upstream, path, reply, until_heard, wait):
    """Stops after the event that completes `until_heard`, and goes on when `wait` returns."""

    async def respond(request, body):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        message = {"content": reply} if isinstance(reply, str) else reply
        events = upstream.events(path, message, body)
        last_piece = message["content"][(len(until_heard) - 1) // 5 * 5 :][:5]
        stop = next(at for at, event in enumerate(events) if json.dumps(last_piece).encode() in event) + 1
        await response.write(b"".join(events[:stop]))
        await wait()
        await response.write(b"".join(events[stop:]))
        return response

    return respond


def total(response):
    usage = response.usage
    return getattr(usage, "total_tokens", None) or usage.input_tokens + usage.output_tokens


async def ask(g, upstream, *replies, **options):
    upstream.replies.extend(replies)
    return await g.complete(model="model", messages=[user("Plan a trip.")], session="s", **options)


@pytest.mark.parametrize("way", ["whole", "streamed", "continued"])
@pytest.mark.parametrize("bridged", [False, True], ids=["native", "bridged"])
async def test_each_sdk_gets_one_valid_reply_and_the_first_try_leaves_no_trace(start_proxy, upstream, way, bridged):
    proxy = await start_proxy(policy=NO_PARIS)
    upstream.speaks = {CHAT} if bridged else upstream.speaks
    start = "Go north now. " if way == "continued" else ""
    for name, speaker in (SPEAKERS | STATEFUL).items():
        options = {"stream_options": {"include_usage": True}} if name == "chat" and way != "whole" else {}
        said = speaker(proxy, stream=way != "whole", headers={"x-session-id": name}, **options)
        first = {"role": "assistant", "content": f"{start}See Paris then.", "reasoning": "First thought."}
        second = {"role": "assistant", "content": "See Oslo.", "reasoning": "Second thought."}
        if way == "continued":
            first = paced(upstream, CHAT if bridged else said.path, first, "Go north now. ", lambda: asyncio.sleep(0.1))
        upstream.replies.extend([first, second])

        text = await said.say("Plan a trip.", turn("goal"))

        assert text == f"{start}See Oslo.", name
        assert "“Paris”, which must not appear" in upstream.context[-1][1]
        assert ("<seen>\nGo north now. " in upstream.context[-1][1]) == (way == "continued")
        assert (total(said.last), "Second thought" in str(said.last)) == (36, False), name
        assert way != "whole" or said.headers["x-givens-repaired"] == "true"
        if name == "messages" and not bridged:
            assert [(b.type, getattr(b, "signature", "")) for b in said.last.content] == [
                ("thinking", "signed"),
                ("text", ""),
            ]

        await said.say("Thanks.", turn("remark", wants="talk"))
        assert upstream.context[1:] == [("user", "Plan a trip."), ("assistant", text), ("user", "Thanks.")], name
        assert [each["repaired"] for each in await turns_of(proxy, 2, name)] == [True, False]


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
async def test_on_a_tie_the_first_is_delivered_with_the_usage_of_both(start_proxy, upstream, stream):
    proxy = await start_proxy(policy=SHORT)
    for name, speaker in SPEAKERS.items():
        options = {"stream_options": {"include_usage": True}} if name == "chat" and stream else {}
        said = speaker(proxy, stream=stream, **options)
        upstream.replies.extend([LONG, "Still far too long."])
        assert (await said.say(f"Plan a trip, {name}."), total(said.last)) == (LONG, 36)
        assert stream or (said.headers["x-givens-unmet"], "x-givens-repaired" in said.headers) == ("policy-1", False)


async def test_in_a_stream_the_marks_are_comments_just_before_the_last_event(start_proxy, upstream):
    proxy = await start_proxy(policy={"checks": SHORT["checks"] + NO_PARIS["checks"]})
    for path in PATHS:
        upstream.replies.extend(["Go to Paris this year.", "Go to Oslo this year."])
        events = (await proxy.request("POST", f"/v1/{path}", asking(path, stream=True))).body.split(b"\n\n")
        assert events[-4:-2] == [b": x-givens-repaired: true", b": x-givens-unmet: policy-1"]
    metrics = (await proxy.request("GET", "/metrics")).body.decode()
    for line in (
        'repairs_total{delivered="second"} 3',
        'unmet_total{stage="after"} 3',
        'repair_tokens_total{type="output"} 2',
    ):
        assert line in metrics


async def test_the_turn_has_both_tries_and_the_bill_counts_both(start_library, upstream):
    g = await start_library()
    await g.session("s").create()
    item = await g.session("s").add("Keep it short.", checks=SHORT["checks"])
    result = await ask(g, upstream, LONG, "Go north.")

    assert (result.givens.repaired, result.givens.unmet) == (True, ())
    assert "Asked: “Keep it short.” The reply has 5 words; the limit is 3." in upstream.prompt[-1]["content"]
    [recorded] = await g.session("s").turns()
    assert [(each.item, each.result) for each in recorded.checks] == [(item.id, "met")]
    assert (recorded.repair.first["content"], recorded.repair.unmet[0].item) == (LONG, item.id)
    assert (recorded.reply["content"], (await g.session("s").bill()).answerer.completion) == ("Go north.", 14)

    await g.session("s").edit(item.id, status="withdrawn")
    assert (await ask(g, upstream, LONG)).choices[0].message.content == LONG


def finishing(reason, text=LONG):
    async def respond(request, body):
        response = completion({"role": "assistant", "content": text}, body)
        return web.json_response(response | {"choices": [response["choices"][0] | {"finish_reason": reason}]})

    return respond


async def test_the_first_is_delivered_whatever_becomes_of_the_second(start_library, upstream):
    g = await start_library(policy=SHORT, analyst_timeout=0.5)
    for second in (
        failing(500),
        failing(400),
        Held("Late.").answer,
        finishing("length", "Cut"),
        "",
        dripping([b"data: {"]),
    ):
        result = await ask(g, upstream, LONG, second)
        assert (result.choices[0].message.content, result.givens.unmet) == (LONG, ("policy-1",))
        assert not upstream.replies


@pytest.mark.parametrize(
    ("policy", "reply", "options"),
    [
        (SHORT | {"repair": "off"}, LONG, {}),
        (SHORT, LONG, {"n": 2}),
        (SHORT, LONG, {"mode": "shadow"}),
        (SHORT, finishing("length"), {}),
        (SHORT, finishing("content_filter"), {}),
        ({"checks": [*SHORT["checks"], {"kind": "words", "min": 4}]}, LONG, {}),
    ],
    ids=["off", "several choices", "shadow", "token limit", "filtered", "contradictory checks"],
)
async def test_there_is_no_second_try_but_the_check_is_recorded(start_library, upstream, policy, reply, options):
    g = await start_library(policy=policy)
    await ask(g, upstream, reply, **options)
    await g.settle()
    assert (len(upstream.answered), (await g.session("s").turns())[0].checks[0].result) == (1, "unmet")


async def test_there_is_no_second_try_after_the_providers_own_tool(start_proxy, upstream):
    async def searched(request, body):
        response = upstream.formats["responses"].whole({"content": LONG}, body)
        search = {"id": "ws_1", "type": "web_search_call", "status": "completed"}
        return web.json_response(response | {"output": [search, *response["output"]]})

    proxy, body = await start_proxy(policy=SHORT), asking("responses", tools=[{"type": "web_search"}])
    upstream.replies.extend([searched, LONG, "Go north."])
    assert (await proxy.request("POST", "/v1/responses", body)).headers["x-givens-unmet"] == "policy-1"
    await proxy.request("POST", "/v1/responses", body)
    assert [sent.get("tool_choice") for sent in upstream.answered] == [None, None, "none"]


@pytest.mark.parametrize(
    ("policy", "early"),
    [
        ({}, "Go north. Then "),
        (NO_PARIS, "Go north. "),
        (SHORT | {"checks": [{"kind": "words", "max": 99}]}, "Go north. Then "),
    ],
    ids=["no check", "by the sentence", "after the longest hold"],
)
async def test_text_arrives_while_the_model_is_still_writing(start_library, upstream, monkeypatch, policy, early):
    monkeypatch.setattr(flow, "HOLD_SECONDS", 60 if policy is NO_PARIS else 0.05)
    heard, text = asyncio.Event(), ""
    reply = paced(upstream, CHAT, "Go north. Then rest.", "Go north. Then ", heard.wait)
    async with asyncio.timeout(20):
        async for chunk in await ask(await start_library(policy=policy), upstream, reply, stream=True):
            if (text := text + (chunk.choices[0].delta.content or "")) == early:
                heard.set()
    assert (text, len(upstream.answered)) == ("Go north. Then rest.", 1)


async def test_a_long_first_try_that_has_failed_is_not_waited_for(start_library, upstream, monkeypatch):
    monkeypatch.setattr(flow, "HOLD_SECONDS", 0.05)
    endless = paced(upstream, CHAT, "See Paris now, and much else.", "See Paris now, ", asyncio.Event().wait)
    async with asyncio.timeout(20):
        stream = await ask(await start_library(policy=NO_PARIS), upstream, endless, "See Oslo.", stream=True)
        assert "".join([chunk.choices[0].delta.content or "" async for chunk in stream]) == "See Oslo."
    assert stream.givens.repaired


async def test_a_client_that_hangs_up_cancels_both_tries(start_proxy, upstream, monkeypatch):
    monkeypatch.setattr(flow, "HOLD_SECONDS", 0.05)
    proxy, first, second = await start_proxy(policy=NO_PARIS), Held(""), Held("Never.")
    upstream.replies.extend(
        [paced(upstream, CHAT, "See Paris now, do.", "See Paris now, ", lambda: first.answer(0, 0)), second.answer]
    )
    async with proxy.http.post(f"{proxy.url}/v1/{CHAT}", json=asking(CHAT, stream=True)) as response:
        await response.content.readuntil(b": keep-alive")
        await until(lambda: second.asked)
        response.close()
    await until(lambda: first.cancelled and second.cancelled)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
async def test_a_withdrawn_value_is_repaired_out_of_a_reply(start_proxy, upstream, stream):
    chat = (await start_proxy()).conversation(stream=stream)
    await chat.say("Plan a dinner. We are 12 people.", turn("goal", "condition"), "Soup.")
    await chat.say("Sorry, 9.", turn("condition", corrects=[("12 people", "12", "9")]), "Noted.")
    await until(lambda: chat.texts("withdrawn"))
    upstream.replies.extend(["Buy bread for 12 people.", "Buy bread for nine."])
    assert (await chat.say("What do I buy?", turn("remark"))).text == "Buy bread for nine."
    assert "“12 people”, which the user has since changed to “9 people”" in upstream.prompt[-1]["content"]


async def test_under_all_the_analyst_reads_the_reply_against_the_other_conditions(start_proxy, upstream):
    def breaks(shown):
        item = next(id_ for id_, text in shown["items"].items() if "vegan" in text)
        return {"breaks": [{"item": item, "quote": "steak"}]}

    chat = (await start_proxy(policy={"repair": "all"})).conversation()
    upstream.reply_readings.append(breaks)
    upstream.replies.extend(["Have a steak.", "Have a salad."])
    assert (await chat.say("Plan a dinner. I am vegan.", turn("goal", "condition"))).text == "Have a salad."
    assert "Asked: “I am vegan.” The reply goes against this here: “steak”" in upstream.prompt[-1]["content"]


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("mends", [True, False], ids=["mended", "failed again"])
async def test_the_model_is_told_of_a_held_call_before_the_user_is_asked(start_proxy, upstream, stream, mends):
    proxy = await start_proxy()
    for name, speaker in (SPEAKERS | STATEFUL).items():
        said = speaker(proxy, stream=stream, tools=True, headers={"x-session-id": name})
        right, wrong = calling("book", "call_1", city="Oslo"), calling("book", "call_2", city="Rome")
        both = right | {"tool_calls": right["tool_calls"] + wrong["tool_calls"], "reasoning": "Hm."}
        upstream.replies.extend([both, calling("book", "call_3", city="Oslo") if mends else both])
        upstream.call_readings.extend([{"invented": [0], "questions": {"0": "Which other city?"}}] * (2 - mends))

        text = await said.say("Book Oslo.", turn("goal"))

        assert (text, said.calls) == (("", [("call_3", "book")]) if mends else ("Which other city?", [])), name
        told = [line for role, line in upstream.context if role == "tool"]
        assert ("Not run, because" in told[0], "never gave Rome for `city`" in told[1]) == (True, True)
        await (said.answer_calls("Booked.") if mends else said.say("None.", turn("remark")))
        assert [role for role, _ in upstream.context].count("call") == mends, name
        assert "Not run" not in str(upstream.context)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
async def test_told_of_a_held_call_the_model_may_ask_in_its_own_words(start_proxy, upstream, stream):
    proxy = await start_proxy(policy={"tools": {"book": "strict"}})
    for speaker in SPEAKERS.values():
        said = speaker(proxy, stream=stream, tools=True)
        upstream.replies.extend([calling("book", city="Rome") | {"content": "One moment."}, "Which city?"])
        text = await said.say("Book a room.")
        assert (text, said.calls) == ("One moment.\n\nWhich city?" if stream else "Which city?", [])


async def test_a_sound_call_is_not_given_up_for_better_words(start_proxy, upstream):
    said = SPEAKERS["chat"](await start_proxy(policy=NO_PARIS), tools=True)
    upstream.replies.extend([calling("book", city="Oslo") | {"content": "Not Paris, then."}, "Booked."])
    assert (await said.say("Book Oslo."), said.calls) == ("Not Paris, then.", [("call_1", "book")])


@pytest.mark.parametrize(("first", "repaired"), [("On the sea.", "true"), ("On the sea. " * 800, None)])
async def test_with_all_what_is_left_undone_is_believed_only_of_a_whole_reply(start_proxy, upstream, first, repaired):
    chat = (await start_proxy(policy={"repair": "all"})).conversation()
    upstream.reply_readings.append(lambda shown: {"unmet": list(shown["items"])[1:]})
    upstream.replies.extend([first, "Rex on the sea."])
    heard = await chat.say("Write a poem. Name my dog in it.", turn("goal", "condition"))
    assert heard.headers.get("x-givens-repaired") == repaired
