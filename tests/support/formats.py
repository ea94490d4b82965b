"""What the scripted upstream says in formats other than Chat Completions, and what it refuses, as the providers do."""

import json
from itertools import count

from aiohttp import web


def refuse(kind, message, **more):
    return kind(text=json.dumps({"error": {"message": message} | more}), content_type="application/json")


def text_in(content):
    return content if isinstance(content, str) else "\n".join(p["text"] for p in content or () if "text" in p)


def named_events(payloads):
    return [f"event: {payload['type']}\ndata: {json.dumps(payload)}\n\n".encode() for payload in payloads]


def pieces(text):
    return [text[at : at + 5] for at in range(0, len(text), 5)]


class Responses:
    """It keeps responses, items and conversations, and knows only its own ids."""

    def __init__(self):
        self.numbers, self.chains, self.items, self.given = count(1), {}, {}, []

    def context(self, request, body):
        chain = body.get("previous_response_id")
        if chain and chain not in self.chains:
            raise refuse(web.HTTPBadRequest, f"No response {chain}.", code="previous_response_not_found")
        sent = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        # Codex gives ids of its own to what it sends in full, and has nothing stored.
        named = [item for item in sent if body.get("store") is not False or item.get("type") == "item_reference"]
        if unknown := [item["id"] for item in named if item.get("id") and item["id"] not in self.items]:
            raise refuse(web.HTTPNotFound, f"No item {unknown[0]}.")
        sent = [self.items[item["id"]] if item.get("type") == "item_reference" else item for item in sent]
        self.given = [*self.chains.get(chain or body.get("conversation"), ()), *sent]
        asked, answered = ({i["call_id"] for i in self.given if i.get("type") == kind} for kind in _CALL_AND_OUTPUT)
        if asked != answered:
            raise refuse(web.HTTPBadRequest, "Each function call needs its output.")
        lines = [("system", body["instructions"])] if body.get("instructions") else []
        return lines + [line for item in self.given if (line := self._line(item))]

    def _line(self, item):
        match item.get("type", "message"):
            case "message":
                return item["role"], text_in(item["content"])
            case "function_call":
                return "call", item["name"]
            case "function_call_output":
                return "tool", text_in(item["output"])

    def whole(self, message, body):
        number, output = next(self.numbers), []
        if message.get("reasoning"):
            output.append({"id": f"rs_{number}", "type": "reasoning", "summary": [], "encrypted_content": "sealed"})
        if text := message.get("content"):
            part = {"type": "output_text", "text": text, "annotations": []}
            head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "status": "completed"}
            output.append(head | {"content": [part]})
        for call in message.get("tool_calls", ()):
            head = {"id": f"fc_{number}_{call['id']}", "type": "function_call", "status": "completed"}
            output.append(head | {"call_id": call["id"]} | call["function"])
        self.items |= {item["id"]: item for item in output}
        for name in filter(None, (f"resp_{number}", body.get("conversation"))):
            self.chains[name] = [*self.given, *output]
        usage = {"input_tokens": 11, "output_tokens": 7, "total_tokens": 18}
        usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
        usage["output_tokens_details"] = {"reasoning_tokens": 0}
        head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": body["model"]}
        tools = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        return head | tools | {"status": "completed", "output": output, "usage": usage}

    def events(self, response):
        said = [("created", {"response": response | {"status": "in_progress", "output": [], "usage": None}})]
        for index, item in enumerate(response["output"]):
            at = {"item_id": item["id"], "output_index": index}
            empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
            said.append(("output_item.added", {"output_index": index, "item": item | empty}))
            if item["type"] == "message":
                part, at = item["content"][0], at | {"content_index": 0}
                said.append(("content_part.added", at | {"part": part | {"text": ""}}))
                said += [("output_text.delta", at | {"delta": p, "logprobs": []}) for p in pieces(part["text"])]
                said.append(("output_text.done", at | {"text": part["text"], "logprobs": []}))
                said.append(("content_part.done", at | {"part": part}))
            elif item["type"] == "function_call":
                said += [("function_call_arguments.delta", at | {"delta": p}) for p in pieces(item["arguments"])]
                said.append(("function_call_arguments.done", at | {"arguments": item["arguments"]}))
            said.append(("output_item.done", {"output_index": index, "item": item}))
        said.append(("completed", {"response": response}))
        return named_events(
            {"type": f"response.{kind}", "sequence_number": n} | fields for n, (kind, fields) in enumerate(said)
        )


_CALL_AND_OUTPUT = ("function_call", "function_call_output")


class Messages:
    def context(self, request, body):
        if "anthropic-version" not in request.headers or "max_tokens" not in body:
            raise refuse(web.HTTPBadRequest, "anthropic-version and max_tokens are required.")
        if json.dumps(body).count('"cache_control"') > 4:
            raise refuse(web.HTTPBadRequest, "At most 4 blocks may have cache_control.")
        lines, waiting = [("system", text_in(body["system"]))] if body.get("system") else [], []
        for message in body["messages"]:
            content = message["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            if set(message) != {"role", "content"} or not blocks:
                raise refuse(web.HTTPBadRequest, "A message is malformed.")
            results = [block.get("tool_use_id") for block in blocks if block["type"] == "tool_result"]
            if sorted(results) != sorted(waiting) or any(b["type"] != "tool_result" for b in blocks[: len(results)]):
                raise refuse(
                    web.HTTPBadRequest, "Each tool_use needs its tool_result at the start of the next message."
                )
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            lines += [("tool", text_in(block["content"])) for block in blocks if block["type"] == "tool_result"]
            lines += [(message["role"], text)] if (text := text_in(blocks)) else []
            lines += [("call", block["name"]) for block in blocks if block["type"] == "tool_use"]
        return lines

    def whole(self, message, body):
        content = []
        if message.get("reasoning"):
            content.append({"type": "thinking", "thinking": message["reasoning"], "signature": "signed"})
        if message.get("content"):
            content.append({"type": "text", "text": message["content"]})
        for call in message.get("tool_calls", ()):
            head = {"type": "tool_use", "id": call["id"], "name": call["function"]["name"]}
            content.append(head | {"input": json.loads(call["function"]["arguments"])})
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "stop_sequence": None}
        stop = "tool_use" if message.get("tool_calls") else "end_turn"
        return head | {"content": content, "stop_reason": stop, "usage": {"input_tokens": 11, "output_tokens": 7}}

    def events(self, response):
        opening = response | {"content": [], "stop_reason": None, "usage": {"input_tokens": 11, "output_tokens": 1}}
        said = [{"type": "message_start", "message": opening}, {"type": "ping"}]
        for index, block in enumerate(response["content"]):
            if block["type"] == "tool_use":
                empty, parts = {"input": {}}, pieces(json.dumps(block["input"]))
                deltas = [{"type": "input_json_delta", "partial_json": part} for part in parts]
            else:
                empty = {name: "" for name in block if name != "type"}
                deltas = [{"type": f"{name}_delta", name: block[name]} for name in empty if name != "text"]
                deltas += [{"type": "text_delta", "text": part} for part in pieces(block.get("text", ""))]
            said.append({"type": "content_block_start", "index": index, "content_block": block | empty})
            said += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            said.append({"type": "content_block_stop", "index": index})
        delta = {"stop_reason": response["stop_reason"], "stop_sequence": None}
        said += [{"type": "message_delta", "delta": delta, "usage": {"output_tokens": 7}}, {"type": "message_stop"}]
        return named_events(said)


class Gemini:
    def context(self, request, body):
        system = body.get("system_instruction") or body.get("systemInstruction")
        lines = [("system", text_in(system["parts"]))] if system else []
        for content in body["contents"]:
            for part in content["parts"]:
                if call := part.get("function_call") or part.get("functionCall"):
                    lines.append(("call", call["name"]))
                elif result := part.get("function_response") or part.get("functionResponse"):
                    lines.append(("tool", next(iter(result["response"].values()))))
                elif "text" in part:
                    lines.append(("assistant" if content.get("role") == "model" else "user", part["text"]))
        return lines

    def whole(self, message, body):
        parts = [{"text": message["content"]}] if message.get("content") else []
        for call in message.get("tool_calls", ()):
            function = call["function"]
            parts.append({"functionCall": {"name": function["name"], "args": json.loads(function["arguments"])}})
        usage = {"promptTokenCount": 11, "candidatesTokenCount": 7, "totalTokenCount": 18}
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        return {"candidates": [candidate], "usageMetadata": usage}

    def events(self, response):
        parts = response["candidates"][0]["content"]["parts"]
        split = [p for part in parts for p in ([{"text": t} for t in pieces(part.get("text", ""))] or [part])]
        chunks = [{"candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}}]} for part in split]
        chunks[-1]["candidates"][0]["finishReason"] = "STOP"
        chunks[-1]["usageMetadata"] = response["usageMetadata"]
        return [f"data: {json.dumps(chunk)}\r\n\r\n".encode() for chunk in chunks]
