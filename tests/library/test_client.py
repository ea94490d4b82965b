import asyncio
import pickle
from datetime import date

import pytest
from aiohttp import web
from openai import omit
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion

import givens
from tests.support.library import user
from tests.support.operations import Held, until
from tests.support.requests import TOOLS
from tests.support.upstream import CHAT, calling, turn

ORDER = {"prerequisites": [{"name": "order", "question": "Which order?"}]}


async def assembled(stream):
    state = ChatCompletionStreamState()
    async for chunk in stream:
        state.handle_chunk(chunk)
    return state.get_final_completion()


async def test_a_completion_is_the_sdks_own_and_says_what_was_done(library, upstream):
    completion = await library.complete(model="model", messages=[user("Plan a trip.")], session="trip", seed=3, n=omit)

    assert isinstance(completion, ChatCompletion)
    assert (completion.choices[0].message.content, completion.usage.total_tokens) == ("Reply 1", 18)
    assert (completion.givens.session, completion.givens.action) == ("trip", "pass")
    assert upstream.answered == [{"model": "model", "messages": [user("Plan a trip.")], "seed": 3}]
    assert '"action":"pass"' in completion.model_dump_json()


@pytest.mark.parametrize("stream", [False, True])
async def test_the_sdks_own_message_goes_back_as_history_and_finds_its_session(library, upstream, stream):
    upstream.replies.append(calling("book", city="Oslo"))
    messages, options = [user("Book Oslo.")], {"model": "model", "tools": TOOLS[CHAT], "stream": stream}
    first = await library.complete(messages=messages, **options)
    messages.append((await assembled(first) if stream else first).choices[0].message)
    messages.append({"role": "tool", "tool_call_id": "call_1", "content": "Booked."})

    second = await library.complete(messages=messages, **options | {"stream": False})

    assert (second.givens.session, second.givens.reason) == (first.givens.session, "tool_loop")


@pytest.mark.parametrize("stream", [False, True])
async def test_a_block_is_a_completion_whose_text_is_the_question(start_library, upstream, stream):
    g = await start_library(policy=ORDER)
    result = await g.complete(model="model", messages=[user("Cancel my order.")], stream=stream)

    assert "Which order?" in (await assembled(result) if stream else result).choices[0].message.content
    assert (result.givens.action, upstream.answered) == ("block", [])
    assert (await g.complete(model="model", messages=[user("Cancel it.")], proceed=True)).givens.action == "pass"


@pytest.mark.parametrize("stream", [False, True])
async def test_the_providers_error_is_raised_with_its_status_and_words(library, upstream, stream):
    async def refuse(request, body):
        return web.json_response({"error": {"message": "Slow down.", "code": "rate_limit"}}, status=429)

    upstream.replies.append(refuse)
    with pytest.raises(givens.RefusedError, match="Slow down") as raised:
        await library.complete(model="model", messages=[user("Hi.")], stream=stream)
    assert (raised.value.status, raised.value.code) == (429, "rate_limit")


async def test_a_stream_that_breaks_off_raises(library, upstream):
    async def break_off(request, body):
        events = upstream.events(CHAT, {"content": "A long reply."}, body)
        return web.Response(body=b"".join(events[:2]), content_type="text/event-stream")

    upstream.replies.append(break_off)
    with pytest.raises(givens.RefusedError, match="ended before"):
        await assembled(await library.complete(model="model", messages=[user("Hi.")], stream=True))


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"messages": []}, "messages"),
        ({"session": "a/b"}, "session"),
        ({"mode": "on"}, "mode"),
        ({"profile": "x"}, "profile"),
        ({"proceed": "perhaps"}, "proceed"),
        ({"response_format": ChatCompletion}, "response_format"),
    ],
)
async def test_a_bad_argument_is_named(library, wrong, named):
    with pytest.raises(givens.RefusedError, match=named):
        await library.complete(**{"model": "model", "messages": [user("Hi.")]} | wrong)


def test_a_bad_setting_is_named():
    with pytest.raises(givens.SettingsError, match="upstraem"):
        givens.AsyncGivens(upstraem="http://127.0.0.1:1/v1")


async def test_cancelling_stops_the_models_call(library, upstream):
    upstream.replies.append((reply := Held("Never.")).answer)
    asking = asyncio.create_task(library.complete(model="model", messages=[user("Hi.")], session="s"))
    await until(lambda: reply.asked)
    asking.cancel()
    await until(lambda: reply.cancelled and asking.done())
    assert [each.outcome for each in await library.session("s").turns()] == ["failed"]


async def test_owners_share_no_session(library):
    for owner in ("ann", "bob"):
        await library.complete(model="model", messages=[user(f"I am {owner}.")], session="s", owner=owner)

    assert [item.text for item in (await library.session("s", owner="ann").ledger()).confirmed] == ["I am ann."]
    with pytest.raises(givens.RefusedError, match="no such session"):
        await library.session("s").ledger()
    assert (await library.sessions()).sessions == []
    refs = [each.ref for each in (await library.sessions(any_owner=True)).sessions]
    ledgers = [await library.session(ref, any_owner=True).ledger() for ref in refs]
    assert [ledger.confirmed[0].text for ledger in ledgers] == ["I am bob.", "I am ann."]


async def test_fields_declared_for_any_owner_bind_whoever_opens_the_session(library):
    await library.session("s", any_owner=True).declare({"required": ["day"], "properties": {"day": {"type": "string"}}})
    completion = await library.complete(model="model", messages=[user("A table.")], session="s", owner="ann")
    assert completion.givens.action == "block"


async def test_the_sdks_request_options_stay_out_of_the_body(library, upstream):
    options = {"timeout": 60, "extra_query": {"team": "a b"}, "tools": iter(TOOLS[CHAT])}
    headers = {"X-Session-Id": "trip", "X-Givens-Mode": "shadow", "X-Team": "blue"}
    completion = await library.complete(model="model", messages=[user("Hi.")], extra_headers=headers, **options)

    assert upstream.answered == [{"model": "model", "messages": [user("Hi.")], "tools": TOOLS[CHAT]}]
    assert (upstream.requests[0].query["team"], upstream.headers[0]["x-team"]) == ("a b", "blue")
    assert "x-givens-mode" not in upstream.headers[0]
    assert (completion.givens.session, completion.givens.reason) == ("trip", "bypass")


async def test_a_timeout_cancels_the_call_and_its_error_can_cross_processes(library, upstream):
    upstream.replies.append((reply := Held("Never.")).answer)
    with pytest.raises(givens.RefusedError, match=r"0\.3 seconds") as late:
        await library.complete(model="model", messages=[user("Hi.")], mode="off", timeout=0.3)
    await until(lambda: reply.cancelled or not reply.asked)
    copy = pickle.loads(pickle.dumps(late.value))
    assert (copy.status, copy.code, copy.param, str(copy)) == (504, "timeout", "timeout", str(late.value))


async def test_closing_ends_the_calls_that_are_open(start_library, upstream):
    g = await start_library()
    upstream.replies.append((reply := Held("Never.")).answer)
    asking = asyncio.create_task(g.complete(model="model", messages=[user("Hi.")]))
    await until(lambda: reply.asked)
    await g.close()
    for call in (asking, g.sessions()):
        with pytest.raises(RuntimeError, match="closed"):
            await call


async def test_openais_key_goes_to_the_upstream_and_to_no_other_server(start_library, upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-mine")
    g = await start_library(models={"other": {"url": upstream.url.replace("127.0.0.1", "localhost")}})
    for model in ("model", "other"):
        await g.complete(model=model, messages=[user("Hi.")], mode="off")
    assert [sent.get("authorization") for sent in upstream.headers] == ["Bearer sk-mine", None]


async def test_the_rest_calls_are_methods(library, upstream):
    session = library.session("trip")
    await session.create()
    question = await session.add("Which city?", "unconfirmed", blocking=True)
    upstream.turn_readings.append(turn("goal"))
    blocked = await library.complete(model="model", messages=[user("Plan a trip.")], session="trip")
    await library.settle()
    assert blocked.choices[0].message.content.endswith("Which city?")

    with pytest.raises(givens.RefusedError) as stale:
        await session.edit(question.id, status="confirmed", text="Oslo", version=0)
    with pytest.raises(givens.RefusedError, match="only an unconfirmed item can block"):
        await session.add("Oslo", blocking=True)
    await session.edit(question.id, status="confirmed", text="Oslo")

    assert stale.value.status == 412
    assert "Oslo" in str(await session.brief())
    assert "Oslo" in await session.recap()
    assert [each.action for each in await session.turns()] == ["block"]
    assert await session.restart() == (await session.events())[-1].seq
    assert len((await session.verify(runs=2)).answers) == 2
    assert ((await session.read()).blocks, (await library.stats()).blocks) == (1, 1)
    assert (await session.fix_shape("draft")).shape == "draft"
    assert [len((await library.sessions(action=each)).sessions) for each in ("block", "restart")] == [1, 0]
    assert (await library.stats(until=date(2020, 1, 1))).turns == 0
    for wrong in ({"limit": -1}, {"acton": "block"}):
        with pytest.raises(givens.RefusedError, match=next(iter(wrong))):
            await library.sessions(**wrong)
    branch = await session.branch()
    assert [each.id for each in (await session.branches()).branches] == [branch.id]
    await session.erase()
    assert [each.id for each in (await library.sessions()).sessions] == [branch.id]
