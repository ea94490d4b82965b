"""Past a limit, a request is refused before any model is asked. Up to it, it is served."""

import asyncio
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from givens.web.security.limits import Allowance, nests_deeper
from tests.support.operations import CHAT, HELLO, Held, bearer, until


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def depth(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + max(map(depth, inner), default=0)


async def test_a_body_is_refused_at_its_limit_whether_or_not_its_size_is_declared(start_proxy, upstream):
    proxy = await start_proxy(max_body_bytes=1000)
    fitting = json.dumps(HELLO).encode().ljust(1000)

    async def pieces():
        yield fitting
        yield b" "

    answers = [await proxy.request("POST", CHAT, data=data) for data in (fitting, fitting + b" ", pieces())]
    assert [answer.status for answer in answers] == [200, 413, 413]
    assert len(upstream.answered) == 1


async def test_nesting_is_limited_and_brackets_in_text_do_not_count(proxy):
    code = {"messages": [{"role": "user", "content": '\\"' + "[" * 500}]}
    bodies = (HELLO | {"extra": nested(99)}, HELLO | code, HELLO | {"extra": nested(100)})
    assert [(await proxy.request("POST", CHAT, body)).status for body in bodies] == [200, 200, 422]
    assert (await proxy.request("POST", "/api/sessions/chat/items", data=b"[" * 100_000)).status == 422


TEXT = st.text('[]{}"\\a', max_size=5)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.recursive(TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=12))
def test_depth_is_measured_as_a_parser_would(value):
    text = json.dumps([value]).encode()
    assert nests_deeper(text, depth(value))
    assert not nests_deeper(text, depth(value) + 1)


async def test_messages_are_limited(start_proxy):
    proxy = await start_proxy(max_messages=3)
    answers = [await proxy.request("POST", CHAT, HELLO | {"messages": HELLO["messages"] * count}) for count in (3, 4)]
    assert (answers[0].status, answers[1].status, answers[1].json["error"]["code"]) == (200, 422, "too_many_messages")


async def test_a_full_ledger_refuses_more_and_keeps_what_it_has(start_proxy):
    proxy = await start_proxy(max_items=2)
    chat = proxy.conversation()
    await chat.say("Plan a trip.\nMake it cheap.")

    turn = {"model": "model", "messages": [*chat.messages, {"role": "user", "content": "More."}]}
    refused = [
        await proxy.request("POST", CHAT, turn, headers=bearer("sk-test", X_Session_Id="chat")),
        await proxy.request("POST", f"{chat.path}/items", {"status": "confirmed", "text": "More."}),
    ]
    assert [(answer.status, answer.json["error"]["code"]) for answer in refused] == [(422, "too_many_items")] * 2
    assert await chat.texts() == ["Plan a trip.", "Make it cheap."]


async def test_one_keys_flood_does_not_stop_another(start_proxy):
    proxy = await start_proxy(requests_per_minute=1)
    answers = [await proxy.request("POST", CHAT, HELLO, headers=bearer(key)) for key in ("one", "one", "two")]
    assert [answer.status for answer in answers] == [200, 429, 200]
    assert 0 < int(answers[1].headers["retry-after"]) <= 60


def test_an_allowance_refills_and_never_holds_more_than_a_minutes_worth():
    times = iter([0, 0, 0, 15, 30, 1000, 1000, 1000])
    allowance = Allowance(2, lambda: next(times))
    assert [round(allowance.spend("key")) for _ in range(8)] == [0, 0, 30, 15, 0, 0, 0, 30]


async def test_a_turn_does_not_wait_for_a_busy_analyst(start_proxy, upstream):
    proxy, reading = await start_proxy(max_analyst_calls=1), Held('{"labels": []}')
    first = asyncio.create_task(proxy.conversation().say("Hello.", reading.answer))
    await until(lambda: reading.asked)

    answer = await proxy.request("POST", CHAT, HELLO)
    assert (answer.status, answer.headers.get("x-givens-degraded")) == (200, "analyst_busy")
    assert len(upstream.analysed) == 1
    reading.released.set()
    await first
