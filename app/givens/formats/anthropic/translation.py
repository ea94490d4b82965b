"""A request to the Messages API, for a server that speaks only Chat Completions."""

from typing import Any

from givens.core.chat.messages import Message, Part, calls_of, is_system, is_tool_result, without_native
from givens.formats.anthropic.request import FORMAT, MARK, to_part
from givens.formats.anthropic.view import THINKING, content_of
from givens.formats.base import Body, native_of
from givens.formats.checks import as_dict, as_list, present, without
from givens.formats.translation import Extras, Translation, UncarriedError, carried, extras_in

_TRANSLATED = (
    "model", "messages", "system", "stream", "max_tokens", "temperature", "top_p", "top_k", "stop_sequences", "tools",
    "tool_choice", "output_config", "output_format", "thinking", "metadata", "context_management",
)  # fmt: skip
# These steer Anthropic's own billing, caching and scheduling, or name the session, and not the answer.
_IGNORED = (
    "service_tier", "speed", MARK, "diagnostics", "billing_policy", "server_timeout_minutes", "session_id",
)  # fmt: skip
_REFUSED = ("mcp_servers", "container", "compaction", "thread", "resumption", "inference_geo", "fallbacks")
_BLOCK_FIELDS = (
    "type", "text", "source", "title", "citations", "transformations", MARK, "id", "name", "input", "caller",
    "tool_use_id", "content", "is_error", "status", "toolset_name",
)  # fmt: skip


def translate(body: Body, messages: list[Message], *, claude: bool) -> Translation:
    """`claude`: the model behind the translation is one of Anthropic's, and takes its cache marks and thinking."""
    if refused := next((name for name in _REFUSED if body.get(name)), None):
        raise UncarriedError(f"`{refused}`")
    effort, plain = as_dict(body.get("output_config")).get("effort"), []
    last_input = max((at for at, said in enumerate(messages) if said["role"] in ("user", "tool")), default=0)
    for at, message in enumerate(messages):
        fields = native_of(message, FORMAT).get("fields", {})
        effort = as_dict(fields.get("output_config")).get("effort") or effort
        if not (fields.get("clear_at") == "next_user_message" and at < last_input):
            content = body["system"] if native_of(message, FORMAT).get("outside") else content_of(message)
            plain.append(without(fields, ("output_config", "clear_at")) | _plain(message, content, marks=claude))
    hints = {
        "top_k": body.get("top_k"),
        "reasoning_effort": effort,
        "user": as_dict(body.get("metadata")).get("user_id"),
    }
    options = without(body, (*_TRANSLATED, *_IGNORED, *_REFUSED))
    # Claude Code always asks to keep all thinking, which changes nothing.
    if any(
        as_dict(edit).get("keep") != "all" for edit in as_list(as_dict(body.get("context_management")).get("edits"))
    ):
        if not claude:
            raise UncarriedError("`context_management`")
        options["context_management"] = body["context_management"]
    if claude and body.get("thinking"):
        options["thinking"], hints["reasoning_effort"] = body["thinking"], None
    return Translation(plain, present(options), present(hints))


def extras_of(message: Message) -> Extras:
    blocks = (block for block in native_of(message, FORMAT).get("blocks", ()) if block["type"] in THINKING)
    return extras_in((block.get("thinking"), block.get("signature") or block.get("data")) for block in blocks)


def _plain(message: Message, content: Any, *, marks: bool) -> Message:
    plain, blocks = without_native(message), as_list(content)
    if marks and (mark := next((block[MARK] for block in reversed(blocks) if block.get(MARK)), None)):
        plain[MARK] = mark
    if is_tool_result(message):
        [result] = blocks
        parts = [_part(block) for block in as_list(result.get("content"))] or [_text(message["content"])]
        # Chat Completions has no flag for a call that failed.
        failed = [_text("is_error: true")] if result.get("is_error") else []
        return without(result, _BLOCK_FIELDS) | plain | {"content": [*failed, *parts]}
    if message["role"] == "user":
        return plain | {"content": [_part(block) for block in blocks] if isinstance(content, list) else content}
    for block in blocks:
        if block["type"] != "text" and (is_system(message) or block["type"] not in ("tool_use", *THINKING)):
            raise UncarriedError(f"this {block['type']}")
    if calls := calls_of(message):
        uses = {block["id"]: without(block, _BLOCK_FIELDS) for block in blocks if block["type"] == "tool_use"}
        plain["tool_calls"] = [uses.get(call["id"], {}) | call for call in calls]
    return plain


def _part(block: Body) -> Part:
    if as_dict(block.get("citations")).get("enabled"):
        raise UncarriedError("`citations`")
    if (source := as_dict(block.get("source"))).get("type") == "text":
        said = (block.get("title"), block.get("context"), source.get("data"))
        return _text("\n\n".join(text for text in said if isinstance(text, str)))
    return carried(to_part(block)) | without(block, (*_BLOCK_FIELDS, "context"))


def _text(text: str) -> Part:
    return {"type": "text", "text": text}
