"""A scripted provider on loopback. It plays both the answering model and the analyst."""

import json
from collections import deque
from contextlib import asynccontextmanager
from inspect import iscoroutinefunction

from aiohttp import web

from tests.support.formats import Gemini, Messages, Responses, text_in

ANALYST = "analyst"
CHAT = "chat/completions"


def turn(*kinds, corrects=(), answers=(), missing=(), refers_to=(), **fields):
    """A scripted reading of a turn, which names items and replies by a piece of their text.

    `kinds` label the segments in order, and the last repeats. `corrects` holds (item's text, old, new). `answers` holds
    questions' texts, or (text, value). Both come from the last segment. `fields` go into the form as they are, or are
    called with a function from a piece of text to its id. It stands alone unless it points at a reply.
    """

    def fill(shown):
        def id_of(text):
            return id_in(shown, text)

        segments = list(shown["segments"])
        labels = [*kinds, *kinds[-1:] * len(segments)]
        if corrects and labels[len(segments) - 1] == "condition":
            labels[len(segments) - 1] = "correction"
        answered = [(answer, "") if isinstance(answer, str) else answer for answer in answers]
        return {
            "labels": dict(zip(segments, labels, strict=False)),
            "corrections": [{"segment": segments[-1], "item": id_of(t), "old": o, "new": n} for t, o, n in corrects],
            "answers": [{"segment": segments[-1], "item": id_of(text), "value": value} for text, value in answered],
            "missing": list(missing),
            "refers_to": [id_of(text) for text in refers_to],
            "alone": not (refers_to or "picks" in fields or "revision" in kinds),
        } | {name: value(id_of) if callable(value) else value for name, value in fields.items()}

    return fill


def id_in(shown, text):
    """Of the first line that the analyst is shown and that holds `text`."""
    tables = ("items", "withdrawn", "other_goals", "other_items", "results", "replies", "segments")
    lines = ((id_, line) for name in tables for id_, line in shown.get(name, {}).items())
    return next(id_ for id_, line in lines if text in (line if isinstance(line, str) else line["question"]))


def calling(name, call_id="call_1", **arguments):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class FakeUpstream:
    """Each queue holds what to answer next. An async function of (request, body) in one makes the whole response."""

    def __init__(self):
        self.url = ""
        self.replies = deque()
        """Texts or messages. When empty: "Reply N"."""
        self.turn_readings = deque()
        """Forms, raw texts, or functions of what the analyst is shown. When empty: a goal, then remarks."""
        self.reply_readings = deque()
        self.call_readings = deque()
        self.check_readings = deque()
        self.shape = "problem"
        """What the analyst calls a new task, unless a reading says otherwise."""
        self.routes = {}
        """Handlers for other paths, such as "/v1/embeddings"."""
        self.answered, self.raw, self.headers, self.analysed = [], [], [], []
        self.formats = {CHAT: _Chat(), "responses": Responses(), "messages": Messages(), "gemini": Gemini()}
        self.speaks = set(self.formats)
        self.context = []
        """What the answering model saw last, in any format: (role, text), with "call" and a name for a tool call."""
        self.requests = []
        """Every request, whatever its path."""

    @property
    def prompt(self):
        """The messages that the answering model saw last."""
        return self.answered[-1]["messages"]

    @asynccontextmanager
    async def serve(self):
        app = web.Application(client_max_size=2**27)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        try:
            yield self
        finally:
            await runner.cleanup()

    async def _handle(self, request):
        self.requests.append(request)
        if request.path in self.routes:
            return await self.routes[request.path](request)
        if request.path == "/v1/models":
            model = {"id": "model", "object": "model", "created": 0, "owned_by": "tests"}
            return web.json_response({"object": "list", "data": [model]})
        name = "gemini" if "generatecontent" in request.path.lower() else request.path.removeprefix("/v1/")
        if name not in self.speaks:
            return web.json_response({"error": {"message": "No such route."}}, status=404)
        raw = await request.read()
        body, speaker = json.loads(raw), self.formats[name]
        if not body:
            return web.json_response({"error": {"message": "A model is required."}}, status=400)
        model = request.path.rpartition("/")[2].partition(":")[0] if name == "gemini" else body["model"]
        context = speaker.context(request, body)
        if model == ANALYST:
            self.analysed.append(body)
            # For a model that it does not know, LiteLLM puts the schema after the last message.
            reply = self._reading(json.loads(next(text for _, text in reversed(context) if text.startswith("{"))))
        else:
            self.answered.append(body)
            self.raw.append(raw)
            self.headers.append(request.headers)
            self.context = context
            reply = self.replies.popleft() if self.replies else f"Reply {len(self.answered)}"
        if callable(reply):
            return await reply(request, body)
        message = {"role": "assistant", "content": reply} if isinstance(reply, str) else reply
        if not (body.get("stream") or "streamGenerate" in request.path):
            return web.json_response(speaker.whole(message, body))
        return web.Response(body=b"".join(self.events(name, message, body)), content_type="text/event-stream")

    def events(self, name, message, body):
        speaker = self.formats[name]
        return events(message, body) if name == CHAT else speaker.events(speaker.whole(message, body))

    def _reading(self, shown):
        if "segments" in shown:
            begun = any(isinstance(item, str) and item[0] != "[" for item in shown.get("items", {}).values())
            reading = _next(self.turn_readings, turn("remark" if begun else "goal"), shown)
            if isinstance(reading, dict) and (not begun or reading.get("goal") == "new"):
                reading = {"shape": self.shape} | reading
            if "reply" in shown and isinstance(reading, dict):
                about_the_reply = _next(self.reply_readings, {}, shown)
                reading = (about_the_reply if isinstance(about_the_reply, dict) else {}) | reading
        elif "rules" in shown:
            reading = _next(self.check_readings, {}, shown)
        elif "arguments" in shown:
            reading = _next(self.call_readings, {"invented": []}, shown)
        else:
            reading = _next(self.reply_readings, {}, shown)
        return json.dumps(reading) if isinstance(reading, dict) else reading


def _next(queue, default, shown):
    reading = queue.popleft() if queue else default
    return reading(shown) if callable(reading) and not iscoroutinefunction(reading) else reading


USAGE = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}


def completion(message, body):
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": body["model"]}
    return head | {"choices": [choice], "usage": USAGE}


def events(message, body):
    text = message.get("content") or ""
    deltas = [{"role": "assistant"}, *({"content": text[at : at + 5]} for at in range(0, len(text), 5))]
    for index, call in enumerate(message.get("tool_calls", ())):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        rest = {"index": index, "function": {"arguments": call["function"]["arguments"]}}
        deltas += [{"tool_calls": [opening]}, {"tool_calls": [rest]}]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"})
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": body["model"]}
    chunks = [head | {"choices": [choice]} for choice in choices]
    if (body.get("stream_options") or {}).get("include_usage"):
        chunks.append(head | {"choices": [], "usage": USAGE})
    return [*(f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks), b"data: [DONE]\n\n"]


class _Chat:
    whole = staticmethod(completion)

    def context(self, request, body):
        lines = []
        for message in body.get("messages") or ():
            if text := text_in(message.get("content")):
                lines.append((message["role"], text))
            lines += [("call", call.get("function", {}).get("name")) for call in message.get("tool_calls") or ()]
        return lines
