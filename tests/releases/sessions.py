"""The conversations that fill a release's databases. Each ends by noting the request that would carry it on."""

import asyncio
from functools import partial

from aiohttp import web

from tests.support.speakers import SPEAKERS, STATEFUL, SYSTEM
from tests.support.upstream import CHAT, calling, completion, events, id_in, turn

NEXT = {"role": "user", "content": "Go on, please."}
PROVIDER_KEY = {"Authorization": "Bearer sk-test"}

_NO_TRIGGERS = {"turns": 0, "tokens": 0, "conflicts": 0, "revisions": 0}
_LIMITS = {"turns": 2, "tokens": 30, "revisions": 1}
_SEATS = {"name": "seats", "question": "How many seats?", "type": "integer", "description": "At one table."}
_AREA = {"name": "area", "question": "Inside or outside?", "values": ["inside", "outside"]}
SETTINGS = {
    "shadow_sample": 1,
    "policy": {"shape": "problem"},
    "models": {"chat-only": {"formats": ["chat"]}},
    "profiles": {
        **{name: {"triggers": _NO_TRIGGERS | {name: limit}} for name, limit in _LIMITS.items()},
        "conflicts": {"triggers": _NO_TRIGGERS | {"conflicts": 1}, "restart_at_once": []},
        "drafts": {"shape": "draft", "always_wait": True},
        "table": {"prerequisites": [_SEATS, _AREA]},
        "agent": {"tools": {"book": "strict"}, "routing": {"restart": {"model": "strong"}}},
        "retrieval": {"context": [["<context>", "</context>"]]},
    },
}


class _ReplyReadings(dict):
    """By the reply's text, since replies are read in the background and in no fixed order."""

    def __bool__(self):
        return True

    def popleft(self):
        return self._read

    def _read(self, shown):
        form = self.get(shown["reply"], {})
        return {"kind": "attempt"} | (form(partial(id_in, shown)) if callable(form) else form)


class Stage:
    def __init__(self, proxy, keys):
        self.proxy, self.upstream, self.keys, self.next_requests = proxy, proxy.upstream, keys, []
        self.readings = self.upstream.reply_readings = _ReplyReadings()

    def chat(self, session, profile=None, key="admin", headers=None, **options):
        own = {"X-Givens-Key": self.keys[key]} | ({"X-Givens-Profile": profile} if profile else {})
        return self.proxy.conversation(session, headers=own | (headers or {}), **options)

    async def rest(self, method, path, body=None):
        answer = await self.proxy.request(method, path, body, headers={"X-Givens-Key": self.keys["admin"]})
        assert answer.status < 300, answer.body
        return answer.json if answer.body else None

    async def post(self, chat, reading=None, reply=None, **fields):
        """For a request that the SDK would not send, or whose answer it would not take."""
        self.upstream.turn_readings.extend([reading] if reading else [])
        self.upstream.replies.append(reply)
        body = chat.options | {"messages": chat.messages} | fields
        return await self.proxy.request("POST", f"/v1/{CHAT}", body, headers=PROVIDER_KEY | chat.headers)

    async def recorded(self, chat, count):
        """Some turns are written after the response has ended."""
        async with asyncio.timeout(20):
            while True:
                answer = await self.proxy.request("GET", f"{chat.path}/turns", headers=chat.headers)
                if answer.status == 200 and len(answer.json["turns"]) >= count:
                    return answer.json["turns"]
                await asyncio.sleep(0.02)

    def leave(self, chat, message=NEXT, blocked=False):
        headers = {name: value for name, value in chat.headers.items() if name != "X-Givens-Mode"}
        self.note(chat.session, CHAT, headers, chat.options | {"messages": [*chat.messages, message]}, blocked)

    def note(self, session, path, headers, body, blocked=False):
        request = {"path": f"/v1/{path}", "headers": PROVIDER_KEY | headers, "body": body}
        self.next_requests.append({"session": session, "blocked": blocked} | request)


async def _down(request, body):
    return web.json_response({"error": {"message": "Down."}}, status=500)


async def gate_and_corrections(stage):
    chat = stage.chat("dinner", system=SYSTEM)
    reply = "Roast for six, at 8 pm. Shall I add wine?"
    stage.readings[reply] = lambda id_of: {
        "findings": [
            {"kind": "assumption", "quote": "at 8 pm", "text": "It is at 8 pm."},
            {"kind": "offer", "quote": "Shall I add wine?"},
        ],
        "results": [{"quote": "Roast for six", "depends_on": [id_of("six")]}],
    }
    opening = turn("standing", "goal", "undecided", missing=["For how many?"], language="en")
    await chat.say("Never use emoji. Plan a dinner. Maybe outdoors?", opening)
    await chat.say("We are six people.", turn("condition", answers=["For how many?"]), reply)
    await chat.say("Yes, do.", turn("remark", answers=["add wine"]))
    await chat.say("It starts at 7 pm.", turn("condition", corrects=[("8 pm", "*", "")]))
    await chat.say("Make it nine.", turn("condition", corrects=[("six people", "six", "nine")]))
    await chat.say("No meat.", turn("condition"), "Lentils.", stream=True)
    await chat.say("/ledger")
    await chat.say("How many did I say at first?", turn("remark", wants="recall"))
    await chat.say("/restart")
    await chat.say("Back to the roast.", turn("revision", refers_to=["Roast for six"]))
    await chat.say("Write the invitation.", turn("goal", goal="new"))
    first = (await stage.recorded(chat, 1))[0]
    await stage.rest("PUT", f"{chat.path}/turns/{first['node']}/needless")
    stage.leave(chat)

    branch = stage.chat((await stage.rest("POST", f"{chat.path}/branches"))["id"])
    await branch.say("Start with the date.", turn("condition"))
    stage.leave(branch)


async def counted_restarts(stage):
    for name in _LIMITS:
        chat = stage.chat(name, profile=name)
        await chat.say("Write a slogan.", turn("goal"), f"A slogan about {name}.")
        for text in ("Shorter.", "Warmer.", "Bolder."):
            await chat.say(text, turn("revision"))
        stage.leave(chat)
    chat = stage.chat("conflicts", profile="conflicts")
    await chat.say("Plan a picnic. We are six.", turn("goal", "condition"))
    await chat.say("We are nine.", turn("condition", corrects=[("six", "*", "")]))
    await chat.say("We are ten.", turn("condition", corrects=[("nine", "*", "")]))
    stage.leave(chat)


async def declared_prerequisites(stage):
    chat = stage.chat("table", profile="table")
    await chat.say("Book a table.", turn("goal"))
    await chat.say("Four.", turn("condition", answers=[("seats", "4")]))
    await chat.say("/proceed")
    await chat.say("By the window.", turn("condition"), headers={"X-Givens-Proceed": "true"})
    stage.leave(chat, blocked=True)

    chat = stage.chat("waiting")
    await chat.say("Plan a hike.", turn("goal", missing=["Where?"]))
    stage.leave(chat)


async def edits_over_rest(stage):
    chat = stage.chat("edited")
    await stage.rest("PUT", chat.path, {})
    items = f"{chat.path}/items"
    question = await stage.rest("POST", items, {"status": "unconfirmed", "text": "When?", "blocking": True})
    await chat.say("Plan a party. No music. We are twenty.", turn("goal", "condition"))
    await stage.rest("PATCH", f"{items}/{question['id']}", {"status": "confirmed", "text": "9 May"})
    await chat.say("It is in the garden.", turn("condition"))
    ids = {item["text"]: item["id"] for item in (await stage.rest("GET", f"{chat.path}/ledger"))["confirmed"]}
    await stage.rest("PATCH", f"{items}/{ids['No music.']}", {"status": "withdrawn"})
    await stage.rest("PATCH", f"{items}/{ids['We are twenty.']}", {"text": "We are thirty."})
    await stage.rest("POST", items, {"status": "confirmed", "text": "Use metric units.", "standing": True})
    await stage.rest("POST", items, {"status": "assumption", "text": "It will be dry."})
    await chat.say("And so?", turn("remark"))
    await stage.rest("POST", f"{chat.path}/restart")
    stage.leave(chat)

    unused = stage.chat("unused")
    await stage.rest("PUT", unused.path, {})
    await stage.rest("POST", f"{unused.path}/items", {"status": "confirmed", "text": "I live in Lyon."})
    stage.leave(unused)


async def changed_histories(stage):
    chat = stage.chat("branching")
    chat.messages += [{"role": "user", "content": "Name a cat."}, {"role": "assistant", "content": "Miso."}]
    await chat.say("It is grey.", turn("goal", "condition"), "Ash.")
    chat.messages.pop()
    await chat.send(None, "Smoke.")
    grey = list(chat.messages)
    del chat.messages[2:]
    await chat.say("It is black.", turn("condition"), "Soot.")
    chat.messages = grey[:-1]
    await chat.send(None, "Flint.")
    await chat.say("Thanks.", turn("remark", wants="talk"))
    stage.leave(chat)

    async def two_choices(request, body):
        whole = completion({"role": "assistant", "content": "Crumb."}, body)
        second = whole["choices"][0] | {"index": 1, "message": {"role": "assistant", "content": "Ember."}}
        return web.json_response(whole | {"choices": [*whole["choices"], second]})

    chat = stage.chat("choices")
    chat.messages.append({"role": "user", "content": "Name a bakery."})
    await stage.post(chat, turn("goal"), two_choices, n=2)
    chat.messages.append({"role": "assistant", "content": "Ember."})
    stage.leave(chat)

    chat = stage.chat(None)
    await chat.say("Plan a week in Portugal.", turn("goal"), "Lisbon, then Porto.")
    await chat.say("We have no car.", turn("condition"), "Take the train to Porto.")
    stage.leave(chat)


async def failures(stage):
    async def breaking_off(request, body):
        begun = events({"content": "A long answer, of which the end is lost."}, body)[:3]
        return web.Response(body=b"".join(begun), content_type="text/event-stream")

    chat = stage.chat("failing")
    await chat.say("Describe Rome.", _down)
    await chat.say("Be exact.", turn("goal", "condition"))
    chat.messages.append({"role": "user", "content": "And its walls?"})
    await stage.post(chat, turn("remark"), _down)
    await stage.recorded(chat, 3)
    await chat.send()
    chat.messages.append({"role": "user", "content": "And its gates?"})
    await stage.post(chat, turn("remark"), breaking_off, stream=True)
    await stage.recorded(chat, 4)
    chat.messages.append({"role": "assistant", "content": "A long ans"})
    await chat.say("Leave out the dates.", "This is no form.")
    stage.leave(chat)


async def shadow(stage):
    chat = stage.chat("shadow", headers={"X-Givens-Mode": "shadow"})
    await chat.say("Plan a trip.", turn("goal", missing=["Where to?"]), "To Lyon!")
    await stage.recorded(chat, 1)
    await chat.say("To Oslo.", turn("condition"))
    await stage.recorded(chat, 2)
    stage.leave(chat)


async def tools(stage):
    parameters = {"type": "object", "required": ["city", "day"], "properties": {}}
    book = {"type": "function", "function": {"name": "book", "parameters": parameters}}
    chat = stage.chat("agent", profile="agent", tools=[book], temperature=0.5)
    stage.readings["Booked for Monday."] = {"kind": "report"}
    booking = calling("book", city="Oslo", day="Monday")
    await chat.say("Book Oslo.", turn("goal"), booking)
    await chat.say("Yes.", turn("remark", answers=["Monday"]), booking)
    await chat.tool_result("Room 12", reply="Booked for Monday.")
    await chat.say("Also Bergen on Friday.", turn("condition"), calling("book", "call_2", city="Bergen", day="Friday"))
    stage.leave(chat, {"role": "tool", "tool_call_id": "call_2", "content": "Room 7"})


async def material(stage):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    file = {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AAAA"}}
    chat = stage.chat("attachments")
    await chat.say([{"type": "text", "text": "Describe these."}, image, file], turn("goal", "material"))
    await chat.say("Use this too:\n```python\nprint('猫')\n```", turn("condition", "material"))
    stage.leave(chat)

    chat = stage.chat("retrieval", profile="retrieval")
    await chat.say("<context>Leave is 25 days.</context>\nHow much leave do I get?", turn("goal"))
    await chat.say("<context>Part-time leave is 12 days.</context>\nI work part-time.", turn("condition"))
    stage.leave(chat)

    chat = stage.chat("odd-text")
    for text, kind in (("Repeat a\x00b, \ud83d and 🪨.", "goal"), ("It's 100% \\ \udc00 \x00.", "condition")):
        chat.messages.append({"role": "user", "content": text})
        answer = await stage.post(chat, turn(kind), f"Here: {text}")
        chat.messages.append(answer.json["choices"][0]["message"])
    stage.leave(chat)


async def long_session(stage):
    """Long enough for a snapshot, with events after it."""
    chat = stage.chat("long")
    await chat.say("Write a packing list. Take 2 hats.", turn("goal", "condition"))
    for number in range(2, 22):
        await chat.say(f"Add thing {number}.", turn("condition"))
    await chat.say("Make it 3 hats.", turn("condition", corrects=[("2 hats", "2", "3")]))
    stage.leave(chat)


async def reminders(stage):
    chat = stage.chat("menu", profile="drafts")
    stage.readings["Soup, then roast beef."] = lambda id_of: {
        "breaks": [{"item": id_of("no meat"), "quote": "roast beef"}]
    }
    await chat.say("Write a menu with no meat.", turn("condition", shape="draft"), "Soup, then roast beef.")
    await chat.say("Add a dessert.", turn("revision"), "Soup, risotto, figs.")
    await stage.rest("PATCH", f"{chat.path}/goals/current", {"shape": "dialogue"})
    stage.leave(chat)


async def another_tenant(stage):
    chat = stage.chat("dinner", key="other tenant")
    await chat.say("Plan a dinner for the board.", turn("goal"))
    stage.leave(chat)


async def wire_formats(stage):
    """The stateful ones name no session. For `chat-only`, the ids of responses are the proxy's own."""
    users = [(name, "model") for name in ("messages", "responses", *STATEFUL)]
    for name, model in (*users, ("chained", "chat-only"), ("messages", "chat-only")):
        headers = {"X-Givens-Key": stage.keys["admin"]}
        headers |= {} if name in STATEFUL else {"X-Session-Id": f"{name}-{model}"}
        user = (SPEAKERS | STATEFUL)[name](stage.proxy, stream=name == "chained", model=model, headers=headers)
        await user.say(f"Find a room for {name}, {model}.", turn("goal", missing=["Where?"]))
        user.options["tools"] = [user.tool]
        call = calling("book", city="Oslo") | {"reasoning": "Hm."}
        await user.say("In Oslo.", turn("condition", answers=["Where?"]), call)
        await user.answer_calls("Room 12", "Booked.")
        history = [*user.history, NEXT]
        if user.path == "messages":
            body = {"messages": history, "system": SYSTEM, "max_tokens": 100}
        else:
            body = {"input": history, "instructions": SYSTEM}
        stage.note(user.headers["x-session-id"], user.path, headers, body | user.options)


STORIES = (
    gate_and_corrections, counted_restarts, declared_prerequisites, edits_over_rest, changed_histories, failures,
    shadow, tools, material, long_session, reminders, another_tenant, wire_formats,
)  # fmt: skip
