"""One user for each wire format, on its official SDK. The SDK checks all that it receives against its own types."""

import ssl
from typing import ClassVar

import anthropic
import openai
from anthropic import AsyncAnthropic
from openai import AsyncOpenAI
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.support.upstream import CHAT

SYSTEM = "Be brief."
BOOK = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def _http(sdk):
    """Loading certificates would take longer than a test. With no connection kept, there is none to close."""
    return sdk.DefaultAsyncHttpxClient(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), headers={"connection": "close"})


class Speaker:
    """`say` and `answer_calls` return the reply's text, and leave its tool calls in `calls`."""

    path = ""

    def __init__(self, proxy, stream=False, tools=False, model="model", key="sk-test", headers=None, **options):
        self.upstream, self.stream, self.history = proxy.upstream, stream, []
        self.client = self.connect(
            proxy.url, api_key=key, max_retries=0, default_headers=headers, _strict_response_validation=True
        )
        self.options = {"model": model} | ({"tools": [self.tool]} if tools else {}) | options
        self.headers, self.calls, self.last = {}, [], None

    def connect(self, url, **options):
        return AsyncOpenAI(base_url=f"{url}/v1", http_client=_http(openai), **options)

    @property
    def decision(self):
        assert "x-givens-degraded" not in self.headers
        return self.headers["x-givens-action"], self.headers["x-givens-reason"]

    async def say(self, content, reading=None, reply=None):
        self.history.append({"role": "user", "content": content})
        return await self.send(reading, reply)

    async def answer_calls(self, result, reply=None):
        self.history += self.results(result)
        return await self.send(None, reply)

    async def send(self, reading=None, reply=None):
        self.upstream.turn_readings.extend([] if reading is None else [reading])
        self.upstream.replies.extend([] if reply is None else [reply])
        return await self.exchange()


class ChatSpeaker(Speaker):
    path = CHAT
    tool: ClassVar = {"type": "function", "function": {"name": "book", "parameters": BOOK}}

    def results(self, result):
        return [{"role": "tool", "tool_call_id": id_, "content": result} for id_, _ in self.calls]

    async def exchange(self):
        messages = [{"role": "system", "content": SYSTEM}, *self.history]
        create = self.client.chat.completions.with_raw_response.create
        response = await create(messages=messages, stream=self.stream, **self.options)
        self.headers, self.last = response.headers, response.parse()
        if self.stream:
            state = ChatCompletionStreamState()
            async for chunk in self.last:
                state.handle_chunk(chunk)
            self.last = state.get_final_completion()
        said = self.last.choices[0].message
        self.calls = [(call.id, call.function.name) for call in said.tool_calls or ()]
        fields = {"id": True, "type": True, "function": {"name", "arguments"}}
        calls = {"tool_calls": [call.model_dump(include=fields) for call in said.tool_calls]} if self.calls else {}
        self.history.append({"role": said.role, "content": said.content} | calls)
        return said.content or ""


class ResponsesSpeaker(Speaker):
    """Sends the whole history each time."""

    path = "responses"
    tool: ClassVar = {"type": "function", "name": "book", "parameters": BOOK, "strict": False}

    def results(self, result):
        return [{"type": "function_call_output", "call_id": id_, "output": result} for id_, _ in self.calls]

    def remember(self, response):
        fields = {"content": {"__all__": {"parsed"}}, "parsed_arguments": True}
        self.history += [item.model_dump(exclude_none=True, exclude=fields) for item in response.output]

    async def exchange(self):
        options = {"input": self.history, "instructions": SYSTEM} | self.options
        if self.stream:
            async with self.client.responses.stream(**options) as stream:
                events = [event async for event in stream]
                self.headers, self.last = stream._response.headers, await stream.get_final_response()
            assert [event.sequence_number for event in events] == list(range(len(events)))
            assert "".join(e.delta for e in events if e.type == "response.output_text.delta") == self.last.output_text
        else:
            response = await self.client.responses.with_raw_response.create(**options)
            self.headers, self.last = response.headers, response.parse()
        self.calls = [(item.call_id, item.name) for item in self.last.output if item.type == "function_call"]
        self.remember(self.last)
        return self.last.output_text


class ChainedSpeaker(ResponsesSpeaker):
    def remember(self, response):
        self.history, self.options["previous_response_id"] = [], response.id


class ReferringSpeaker(ResponsesSpeaker):
    def remember(self, response):
        self.history += [{"type": "item_reference", "id": item.id} for item in response.output]


class ConversationSpeaker(ResponsesSpeaker):
    def __init__(self, proxy, **options):
        super().__init__(proxy, conversation="conv_1", **options)

    def remember(self, response):
        self.history = []


class MessagesSpeaker(Speaker):
    path = "messages"
    tool: ClassVar = {"name": "book", "input_schema": BOOK}

    def connect(self, url, **options):
        return AsyncAnthropic(base_url=url, http_client=_http(anthropic), **options)

    def results(self, result):
        blocks = [{"type": "tool_result", "tool_use_id": id_, "content": result} for id_, _ in self.calls]
        return [{"role": "user", "content": blocks}]

    async def exchange(self):
        options = {"messages": self.history, "system": SYSTEM, "max_tokens": 100} | self.options
        if self.stream:
            async with self.client.messages.stream(**options) as stream:
                self.headers, self.last = stream.response.headers, await stream.get_final_message()
        else:
            response = await self.client.messages.with_raw_response.create(**options)
            self.headers, self.last = response.headers, await response.parse()
        blocks = self.last.content
        self.calls = [(block.id, block.name) for block in blocks if block.type == "tool_use"]
        assert self.last.stop_reason == ("tool_use" if self.calls else "end_turn")
        self.history.append({"role": "assistant", "content": [block.model_dump(exclude_none=True) for block in blocks]})
        return "".join(block.text for block in blocks if block.type == "text")


SPEAKERS = {"chat": ChatSpeaker, "responses": ResponsesSpeaker, "messages": MessagesSpeaker}
STATEFUL = {"chained": ChainedSpeaker, "referring": ReferringSpeaker, "conversation": ConversationSpeaker}
