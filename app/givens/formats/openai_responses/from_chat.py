"""The proxy's own calls, which are chat completions, for a model that speaks only Responses. They are not streamed."""

from givens.core.chat.messages import without_native
from givens.formats.base import Body
from givens.formats.checks import as_dict, present, without
from givens.formats.openai_chat.stream import usage_of
from givens.formats.openai_responses.items import to_items
from givens.formats.openai_responses.stream import read_response

_FEWEST_TOKENS = 16
"""OpenAI refuses a lower `max_output_tokens`."""


def as_request(chat: Body) -> Body:
    limit = chat.get("max_completion_tokens") or chat.get("max_tokens")
    form, effort = chat.get("response_format"), chat.get("reasoning_effort")
    request = {name: chat.get(name) for name in ("model", "temperature", "top_p", "parallel_tool_calls")} | {
        "input": [item for message in chat["messages"] for item in to_items(message)],
        "store": False,
        "max_output_tokens": limit and max(limit, _FEWEST_TOKENS),
        "text": form and {"format": _flat(form)},
        "reasoning": effort and {"effort": effort},
        "tools": [_flat(tool) for tool in chat.get("tools", ())] or None,
        "tool_choice": _flat(choice) if isinstance(choice := chat.get("tool_choice"), dict) else choice,
    }
    return present(request)


def as_completion(response: Body) -> Body:
    """It has no choices if the response cannot be read."""
    reply = read_response(response, complete=True) if response.get("status") != "failed" else None
    if not (reply and "output" in response):
        return {"choices": []}
    finish = "length" if response.get("status") == "incomplete" else "stop"
    choices = [{"message": without_native(message), "finish_reason": finish} for message in reply.choices]
    return {"choices": choices, "usage": usage_of(reply)}


def _flat(nested: Body) -> Body:
    kind = str(nested.get("type"))
    return without(nested, (kind,)) | as_dict(nested.get(kind))
