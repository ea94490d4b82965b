"""Scripted providers that refuse what the real ones are known to, and that sign their replies as those do."""

import json
import re
from itertools import count

from aiohttp import web

from tests.support.formats import Messages, Responses, refuse, text_in
from tests.support.strict import chat, messages, responses
from tests.support.upstream import ANALYST, CHAT, FakeUpstream


class StandIn(FakeUpstream):
    """`refused` holds every complaint, also one that Givens has got round by asking again."""

    base = "/v1"
    rules = {}  # noqa: RUF012  (by route)

    def __init__(self):
        super().__init__()
        self.speaks, self.refused, self.issued, self.numbers = set(self.rules), [], {}, count(1)
        self.formats |= {"responses": _Responses(self), "messages": _Messages(self)}
        self.routes["/v1/messages/count_tokens"] = self._count_tokens

    @property
    def root(self):
        return self.url.removesuffix("/v1")

    def signed(self, message):
        """A chat completion's message, with this provider's own fields."""
        return message

    def check(self, route, body):
        for rule in self.rules[route]:
            for complaint in rule(body, self.issued):
                self.refused.append(complaint)
                raise refuse(web.HTTPBadRequest, complaint, type="invalid_request_error")

    async def _handle(self, request):
        route = request.path.removeprefix("/v1/")
        if route in self.speaks and (body := await request.json()):
            self.check(route, body)
            if route == CHAT and body["model"] != ANALYST and not (self.replies and callable(self.replies[0])):
                reply = self.replies.popleft() if self.replies else f"Reply {len(self.answered) + 1}"
                message = {"role": "assistant", "content": reply} if isinstance(reply, str) else reply
                self.replies.appendleft(self.signed(message))
        return await super()._handle(request)

    async def _count_tokens(self, request):
        self.check("messages", body := await request.json())
        return web.json_response({"input_tokens": len(body["messages"])})

    def events(self, name, message, body):
        events = super().events(name, message, body)
        thoughts = [(field, text) for field, text in message.items() if field.startswith("reasoning") and name == CHAT]
        head = json.loads(events[0].removeprefix(b"data: ")) if thoughts else {}
        deltas = [{field: piece} for field, text in thoughts for piece in (text[:4], text[4:])]
        pieces = [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
        return [events[0], *(f"data: {json.dumps(chunk)}\n\n".encode() for chunk in pieces), *events[1:]]


class OpenAI(StandIn):
    rules = {CHAT: chat.OPENAI, "responses": responses.OPENAI}  # noqa: RUF012


class Azure(OpenAI):
    """Outside `/openai/v1` it needs `api-version`: https://github.com/MicrosoftDocs/azure-docs/issues/114602

    The paths and the header for the key are those of
    https://github.com/openai/openai-python/blob/main/src/openai/lib/azure.py
    """

    base = "/openai"

    def __init__(self):
        super().__init__()
        self.paths = []

    async def _handle(self, request):
        self.paths.append(request.path_qs)
        found = re.fullmatch(
            r"/openai/(?:v1/(.+)|deployments/[^/]+/(chat/completions|embeddings)|(responses))", request.path
        )
        if not found or not (found[1] or "api-version" in request.query):
            raise refuse(web.HTTPNotFound, "Resource not found")
        if not (request.headers.get("api-key") or request.headers.get("authorization", "").startswith("Bearer eyJ")):
            raise refuse(web.HTTPUnauthorized, "Access denied.")
        return await super()._handle(request.clone(rel_url=f"/v1/{found[found.lastindex]}"))


class Anthropic(StandIn):
    rules = {"messages": messages.ANTHROPIC}  # noqa: RUF012


class DeepSeek(StandIn):
    rules = {CHAT: chat.DEEPSEEK}  # noqa: RUF012

    def signed(self, message):
        reasoning = f"Thought {next(self.numbers)}."
        self.issued |= {call["id"]: reasoning for call in message.get("tool_calls", ())}
        return message | {"reasoning_content": reasoning}


class Gemini(StandIn):
    """Its endpoint in OpenAI's format. Of several calls in a reply, the first is signed."""

    rules = {CHAT: chat.GEMINI}  # noqa: RUF012

    def signed(self, message):
        if not message.get("tool_calls"):
            return message
        first, *others = message["tool_calls"]
        extra = self.issued[first["id"]] = {"google": {"thought_signature": f"c2ln+/{next(self.numbers)}=="}}
        return message | {"tool_calls": [first | {"extra_content": extra}, *others]}


class GeminiWithOneIndex(Gemini):
    """It streams each call whole, and all under the index 0."""

    def events(self, name, message, body):
        calls = ({"tool_calls": [call | {"index": 0}]} for call in message.get("tool_calls", ()))
        return chunks({"role": "assistant", "content": message["content"]}, *calls)


class Templated(StandIn):
    """Takes only an order of messages that both Qwen's templates and Mistral do."""

    rules = {CHAT: chat.TEMPLATES}  # noqa: RUF012


class Mistral(Templated):
    """The delta in which its reasoning ends is a list, which also holds the first word of the answer."""

    def events(self, name, message, body):
        first, space, rest = message["content"].partition(" ")
        parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": first}]
        return chunks({"role": "assistant", "content": ""}, {"content": parts}, {"content": space + rest})


def chunks(*deltas, **fields):
    """A stream of Chat Completions. `fields` go into its last chunk."""
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "model"}
    payloads = [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    payloads.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]} | fields)
    return [*(f"data: {json.dumps(payload)}\n\n".encode() for payload in payloads), b"data: [DONE]\n\n"]


class Ollama(StandIn):
    """Its endpoint for Chat Completions alone."""

    rules = {CHAT: chat.OLLAMA}  # noqa: RUF012

    def signed(self, message):
        return message | {"reasoning": f"Thought {next(self.numbers)}."}


class _Responses(Responses):
    def __init__(self, server):
        super().__init__()
        self.server = server

    def whole(self, message, body):
        response = super().whole(message | {"reasoning": True}, body)
        self.server.issued[response["output"][0]["id"]] = response["output"][1]["id"]
        return response


class _Messages(Messages):
    def __init__(self, server):
        self.server = server

    def context(self, request, body):
        spoken = [message for message in body["messages"] if message["role"] != "system"]
        system = [("system", text_in(message.get("content"))) for message in body["messages"] if message not in spoken]
        return system + super().context(request, body | {"messages": spoken})

    def whole(self, message, body):
        if body["model"] == ANALYST:
            return super().whole(message, body)
        response, signature = super().whole(message | {"reasoning": "Hm."}, body), f"sig{next(self.server.numbers)}"
        response["content"][0]["signature"] = signature
        blocks = (block for said in body["messages"] for block in messages.blocks_of(said))
        self.server.issued[signature] = messages.prefix_of(body), [b["signature"] for b in blocks if "signature" in b]
        return response
