"""What servers of Chat Completions refuse. A rule yields a complaint for each fault, and links to its source."""

import json
import re
from itertools import pairwise

from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming


def parts_of(message):
    return message["content"] if isinstance(message.get("content"), list) else []


def known_parameters(body, issued):
    """https://github.com/lobehub/lobehub/issues/10567, with the parameters that OpenAI's SDK declares."""
    for name in body.keys() - CompletionCreateParamsStreaming.__annotations__.keys():
        yield f"Unknown parameter: '{name}'."


def calls_are_answered(body, issued):
    """https://github.com/netease-lcap/wave-agent/pull/1368: a call's result comes next, before any other message."""
    waiting = []
    for message in [*body["messages"], {"role": "end"}]:
        if message["role"] != "tool":
            yield from (f"The call {call} has no result after it." for call in waiting)
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
        elif message["tool_call_id"] in waiting:
            waiting.remove(message["tool_call_id"])
        else:
            yield f"The result of {message['tool_call_id']} follows no such call."


def images_only_from_the_user(body, issued):
    """https://github.com/OpenHands/OpenHands/issues/7700"""
    for message in body["messages"]:
        if message["role"] != "user" and any(part["type"] == "image_url" for part in parts_of(message)):
            yield f"A message of the role {message['role']} holds an image."


def reasoning_comes_back(body, issued):
    """With tools, every reply needs the field, and one with calls needs the text that it came with.

    https://github.com/anomalyco/opencode/issues/24722, https://github.com/sluisr/deepseek-cli/releases/tag/1.1.1
    """
    for message in body["messages"]:
        if message["role"] == "assistant" and body.get("tools"):
            given, calls = message.get("reasoning_content"), message.get("tool_calls")
            if given is None or (calls and given != issued[calls[0]["id"]]):
                yield "The reasoning_content in the thinking mode must be passed back to the API."


def calls_of_this_turn_are_signed(body, issued):
    """https://github.com/openai/codex/issues/7519, https://docs.apiyi.com/en/faq/gemini-thought-signature-missing"""
    for message in reversed(body["messages"]):
        if message["role"] == "user":
            return
        for call in (message.get("tool_calls") or ())[:1]:
            if call.get("extra_content") != issued[call["id"]]:
                yield "A function call is missing a thought_signature."


def calls_follow_an_input(body, issued):
    """https://github.com/continuedev/continue/issues/11164"""
    spoken = [message for message in body["messages"] if message["role"] not in ("system", "developer")]
    for before, message in zip([{"role": None}, *spoken], spoken, strict=False):
        if message.get("tool_calls") and before["role"] not in ("user", "tool"):
            yield "A function call turn must come right after a user turn or a function response."


def ollama_can_convert(body, issued):
    """The request's conversion in https://github.com/ollama/ollama/blob/main/openai/openai.go"""
    for message in body["messages"]:
        if message.get("content") is None and not message.get("tool_calls"):
            yield "invalid message content type: <nil>"
        for part in parts_of(message):
            if part["type"] not in ("text", "image_url", "input_audio"):
                yield "invalid message format"
            elif part["type"] == "image_url" and not re.match(r"data:image/\w+;base64,", part["image_url"]["url"]):
                yield "invalid image input"
        for call in message.get("tool_calls") or ():
            try:
                json.loads(call["function"]["arguments"]).keys()
            except (ValueError, AttributeError, KeyError):
                yield "invalid tool call arguments"


def roles_are_known(body, issued):
    for message in body["messages"]:
        if message["role"] not in ("system", "developer", "user", "assistant", "tool", "function"):
            yield f"Invalid value: '{message['role']}'."


def system_comes_first(body, issued):
    """The chat template of Qwen3.5."""
    if any(message["role"] in ("system", "developer") for message in body["messages"][1:]):
        yield "System message must be at the beginning."


def no_user_after_a_tool(body, issued):
    """`_validate_message_order` and `_validate_assistant_message` in mistral-common."""
    for before, message in pairwise(body["messages"]):
        if before["role"] == "tool" and message["role"] in ("user", "system"):
            yield f"Unexpected role '{message['role']}' after role 'tool'"
        if message["role"] == "assistant" and not (message.get("content") or message.get("tool_calls")):
            yield "Assistant message must have either content or tool_calls, but not none."


TEMPLATES = (roles_are_known, calls_are_answered, system_comes_first, no_user_after_a_tool)
OPENAI = (roles_are_known, known_parameters, calls_are_answered, images_only_from_the_user)
DEEPSEEK = (calls_are_answered, reasoning_comes_back)
GEMINI = (calls_are_answered, calls_of_this_turn_are_signed, calls_follow_an_input)
OLLAMA = (ollama_can_convert,)
