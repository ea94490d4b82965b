"""A scripted run whose true counts are known. It needs the settings in SETTINGS."""

import asyncio

from tests.support.upstream import turn

SETTINGS = {
    "shadow_sample": 1,
    "profiles": {"refunds": {"prerequisites": [{"name": "order", "question": "What is the order number?"}]}},
}
PEOPLE = "How many people are travelling?"
TRUE_COUNTS = {
    "sessions": 6,
    "turns": 12,
    "blocks": 3,
    "restarts": 4,
    "recaps": 1,
    "degraded": 1,
    "shadow_turns": 2,
    "shadow_blocks": 0,
    "shadow_restarts": 1,
    "assumptions_withdrawn": 1,
    "restarts_by_reason": {"gate_opened": 2, "conflict": 2},
    "block_endings": {"answered": 1, "waived": 1, "abandoned": 0, "open": 1},
}


async def eventually(probe, seconds=20):
    """For what happens after the response has ended."""
    async with asyncio.timeout(seconds):
        while not (found := await probe()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return found


def assuming(quote, text):
    return {"kind": "attempt", "findings": [{"kind": "assumption", "quote": quote, "text": text}]}


async def blocked(proxy, session="trip", **options):
    chat = proxy.conversation(session, **options)
    heard = await chat.say("What will our trip to Lisbon cost?", turn("goal", missing=[PEOPLE]))
    assert heard.decision == ("block", "prerequisites")
    return chat


async def settle(chat):
    """Wait until the analyst has read every reply, so that the next scripted reading goes to the next one."""

    async def all_read():
        events = (await chat.proxy.get(f"{chat.path}/events"))["events"]
        return any(event["type"] == "reply_read" for event in events[_last_reply(events) :])

    await eventually(all_read)


def _last_reply(events):
    return max((index for index, event in enumerate(events) if event["type"] == "replied"), default=0)


async def trip(proxy, session="trip", **options):
    """A block that is answered, a corrected number, and a wrong assumption."""
    chat = await blocked(proxy, session, **options)
    await chat.say(
        "We are 4 adults, staying 3 nights. The hotel is 90 euros a person each night.",
        turn("condition"),
        "4 × 3 × 90 = 1,080 euros.",
    )
    await settle(chat)
    proxy.upstream.reply_readings.append(assuming("Assuming breakfast is included", "Breakfast is included."))
    await chat.say(
        "Sorry, it is 5 nights.",
        turn("condition", corrects=[("4 adults", "3", "5")]),
        "Assuming breakfast is included, 4 × 5 × 90 = 1,800 euros.",
    )
    await settle(chat)
    await chat.say(
        "Breakfast is extra, at 12 euros each.",
        turn("condition", corrects=[("Breakfast is included", "*", "")]),
        "The rooms are 1,800 euros and breakfast is 4 × 5 × 12 = 240, so 2,040 euros in all.",
    )
    await settle(chat)
    return chat


async def shadowed(proxy, session="shadowed"):
    chat = proxy.conversation(session, headers={"X-Givens-Mode": "shadow"})
    await chat.say("How much paint covers 40 square metres, at 10 to the litre?", turn("goal"), "4 litres.")
    await settle(chat)
    proxy.upstream.replies.extend(["You still need 4 litres.", "Two coats take 8 litres."])
    await chat.say("It needs two coats.", turn("condition"))

    async def recorded():
        return len((await proxy.get(f"{chat.path}/turns"))["turns"]) == 2

    await eventually(recorded)
    await settle(chat)
    return chat


async def play(proxy):
    await trip(proxy)
    await shadowed(proxy)

    waived = await blocked(proxy, "waived", model="large")
    await waived.say("Just give me a rough figure.", turn("remark", wants="proceed"))
    await settle(waived)

    waiting = proxy.conversation("waiting", headers={"X-Givens-Profile": "refunds"})
    await waiting.say("I want my money back.", turn("goal"))
    waiting.messages.pop()
    assert (await waiting.send()).decision == ("block", "prerequisites"), "a repeat, which counts once"

    recapped = proxy.conversation("recapped")
    await recapped.say("Name a colour.", turn("goal"))
    await settle(recapped)
    await recapped.say("/ledger")

    assert (await proxy.conversation("degraded").say("Name a fruit.", "no JSON here")).degraded
    proxy.upstream.turn_readings.clear()
    await proxy.conversation("off", headers={"X-Givens-Mode": "off"}).say("This is only relayed.")
