"""Valid inputs that use most of each format, for the fuzzer to start from."""

import json

_SCHEMA = {"type": "object", "required": ["day"], "properties": {"day": {"type": "string", "enum": ["Monday"]}}}
_FUNCTION = {"name": "book", "arguments": '{"day": "Monday"}'}
_CALL = {"id": "c1", "type": "function", "function": _FUNCTION}
_TEXT = {"type": "text", "text": "Book a room. ```a``` Two nights."}
_COMMON = {"model": "model", "stream": True, "temperature": 0}

_REQUESTS = {
    "chat": {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [_TEXT, {"type": "image_url", "image_url": {"url": "data:,"}}]},
            {"role": "assistant", "content": None, "tool_calls": [_CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": "Room 12"},
            {"role": "assistant", "content": "<think>So.</think>Booked.", "function_call": _FUNCTION},
            {"role": "function", "name": "book", "content": "Done"},
            {"role": "user", "content": [{"type": "file", "file": {"filename": "a.pdf"}}, _TEXT]},
        ],
        "tools": [{"type": "function", "function": {"name": "book", "description": "Book", "parameters": _SCHEMA}}],
        "tool_choice": "auto",
        "response_format": {"type": "text"},
        "stream_options": {"include_usage": True},
        "max_tokens": 9,
        "n": 2,
    },
    "messages": {
        "system": [_TEXT | {"cache_control": {"type": "ephemeral"}}],
        "messages": [
            {"role": "user", "content": [_TEXT, {"type": "image", "source": {"type": "base64", "data": "AA=="}}]},
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "So.", "signature": "s"},
                    {"type": "tool_use", "id": "c1", "name": "book", "input": {"day": "Monday"}},
                ],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": [_TEXT]}, _TEXT]},
            {"role": "assistant", "content": "Booked."},
            {"role": "user", "content": [{"type": "document", "source": {"type": "text", "data": "A"}}, _TEXT]},
        ],
        "tools": [{"name": "book", "description": "Book", "input_schema": _SCHEMA}],
        "tool_choice": {"type": "tool", "name": "book"},
        "thinking": {"type": "enabled", "budget_tokens": 5},
        "stop_sequences": ["."],
        "max_tokens": 9,
    },
    "responses": {
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": [_TEXT | {"type": "input_text"}, {"type": "input_image", "image_url": "x"}]},
            {"type": "reasoning", "id": "r1", "summary": []},
            {"type": "function_call", "call_id": "c1"} | _FUNCTION,
            {"type": "function_call_output", "call_id": "c1", "output": "Room 12"},
            {"type": "custom_tool_call", "call_id": "c2", "name": "run", "input": "ls"},
            {"type": "custom_tool_call_output", "call_id": "c2", "output": [_TEXT | {"type": "input_text"}]},
            {"type": "message", "id": "m1", "role": "assistant", "content": [_TEXT | {"type": "output_text"}]},
            {"type": "item_reference", "id": "m0"},
            {"role": "user", "content": "Thanks."},
        ],
        "tools": [{"type": "function", "name": "book", "parameters": _SCHEMA}, {"type": "web_search"}],
        "tool_choice": {"type": "function", "name": "book"},
        "text": {"format": {"type": "json_schema", "name": "a", "schema": _SCHEMA}},
        "reasoning": {"effort": "low"},
        "max_output_tokens": 9,
    },
}

_USAGE = {"prompt_tokens": 1, "completion_tokens": 2, "input_tokens": 1, "output_tokens": 2}
_USE = {"type": "tool_use", "id": "c1", "name": "book", "input": {}}
_OUTPUT = [
    {"type": "message", "id": "m1", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]},
    {"type": "function_call", "id": "f1", "call_id": "c1"} | _FUNCTION,
]
_WHOLE = {
    "chat": {"choices": [{"message": {"role": "assistant", "content": "Hi", "tool_calls": [_CALL]}}], "usage": _USAGE},
    "messages": {"type": "message", "role": "assistant", "content": [_TEXT, _USE], "usage": _USAGE},
    "responses": {"id": "resp_1", "status": "completed", "output": _OUTPUT, "usage": _USAGE},
}
_EVENTS = {
    "chat": [
        {"id": "c", "choices": [{"index": 0, "delta": {"role": "assistant", "content": "Hi", "refusal": None}}]},
        {"id": "c", "choices": [{"index": 0, "delta": {"tool_calls": [_CALL | {"index": 0}]}}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}], "usage": _USAGE},
    ],
    "messages": [
        {"type": "message_start", "message": _WHOLE["messages"] | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": _TEXT},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "content_block_start", "index": 1, "content_block": _USE},
        {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": "{}"}},
        {"type": "content_block_stop", "index": 1},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": _USAGE},
        {"type": "message_stop"},
    ],
    "responses": [
        {"type": "response.created", "sequence_number": 0, "response": {"id": "resp_1", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": _OUTPUT[0]},
        {"type": "response.output_text.delta", "output_index": 0, "content_index": 0, "delta": "Hi"},
        {"type": "response.output_item.done", "output_index": 0, "item": _OUTPUT[0]},
        {"type": "response.output_item.added", "output_index": 1, "item": _OUTPUT[1]},
        {"type": "response.output_item.done", "output_index": 1, "item": _OUTPUT[1]},
        {"type": "response.completed", "sequence_number": 6, "response": _WHOLE["responses"]},
    ],
}

# The ids are those of the conversation in `targets.py`.
_READING = {
    "labels": [{"segment": name, "kind": "condition"} for name in ("i2", "i3", "i9", "i10")],
    "corrections": [{"segment": "i9", "item": "i3", "old": "75", "new": "60"}],
    "answers": [{"segment": "i10", "item": "i6", "value": "Yes"}],
    "picks": [{"segment": "i10", "reply": "r4", "quote": "6000 pounds"}],
    "reinstates": [{"segment": "i10", "target": "i3"}],
    "repeats": [{"segment": "i9", "target": "i2"}],
    "refers_to": ["r4"],
    "missing": [{"question": "Which unit?", "item": "i5"}],
    "goal": "new",
    "wants": "answer",
    "language": "de",
    "kind": "attempt",
    "findings": [
        {"kind": "assumption", "quote": "Assuming dry stones", "text": "They are dry."},
        {"kind": "offer", "quote": "Shall I convert it?"},
    ],
    "results": [{"quote": "6000 pounds", "depends_on": ["i3"]}],
    "depends_on": ["i2"],
    "invented": [0],
}


def seeds_for(target: str) -> list[bytes]:
    wire, _, kind = target.partition("-")
    if kind == "request":
        texts = [json.dumps(_COMMON | _REQUESTS[wire])]
    elif kind == "stream":
        events = "".join(f"data: {json.dumps(event)}\n\n" for event in _EVENTS[wire])
        texts = [json.dumps(_WHOLE[wire]), events + "data: [DONE]\n\n", events.replace("\n", "\r\n")]
    else:
        texts = [json.dumps(_READING), f"So {{x}}:\n```json\n{json.dumps(_READING | {'goal': 'same'})}\n```"]
    return [text.encode() for text in texts]
