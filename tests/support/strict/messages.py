"""What Anthropic's Messages API refuses. A rule yields a complaint for each fault, and links to its source."""

import json
from hashlib import sha256

THINKING = ("thinking", "redacted_thinking")


def blocks_of(holder, name="content"):
    content = holder.get(name) or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def has_content(body, issued):
    """https://github.com/writingmate/chatlabs/pull/35, https://github.com/miurla/morphic/issues/83

    A system message may only set the effort: https://platform.claude.com/docs/build-with-claude/effort-per-message
    """
    for at, message in enumerate(body["messages"]):
        if not blocks_of(message) and not (message["role"] == "system" and message.get("output_config")):
            yield f"messages.{at}: all messages must have non-empty content"
        if any(block["type"] == "text" and not block["text"] for block in blocks_of(message)):
            yield f"messages.{at}: text content blocks must be non-empty"


def known_fields(body, issued):
    """https://github.com/anthropics/anthropic-sdk-python/tree/main/src/anthropic/types/beta, `beta_*_message_param`"""
    for at, message in enumerate(body["messages"]):
        allowed = {"role", "content", *(("output_config", "clear_at") if message["role"] == "system" else ())}
        yield from (f"messages.{at}.{name}: not permitted" for name in message.keys() - allowed)


def calls_are_answered(body, issued):
    """https://github.com/anthropics/claude-code/issues/8210, https://github.com/anthropics/claude-code/issues/18947"""
    waiting = []
    for at, message in enumerate([*body["messages"], {}]):
        blocks = blocks_of(message)
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(results) != sorted(waiting) or any(
            block["type"] != "tool_result" for block in blocks[: len(results)]
        ):
            yield f"messages.{at}: each tool_use needs its tool_result at the start of the next message"
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]


def system_messages_are_in_place(body, issued):
    """https://github.com/router-for-me/CLIProxyAPI/pull/5422, https://github.com/maximhq/bifrost/pull/3945"""
    roles = [message["role"] for message in body["messages"]]
    for at, message in enumerate(body["messages"]):
        if message["role"] == "system" and blocks_of(message):
            before, after = ([role for role in side if role != "system"] for side in (roles[:at], roles[at:]))
            if before[-1:] != ["user"] or after[:1] == ["user"]:
                yield f"messages.{at}: role 'system' must follow a user, and precede an 'assistant' or end the array"


def cache_marks(body, issued):
    """https://github.com/tghamm/Anthropic.SDK/issues/50, https://github.com/headroomlabs-ai/headroom/issues/2939"""
    marked = [*body.get("tools", ()), *blocks_of(body, "system")]
    for block in (block for message in body["messages"] for block in blocks_of(message)):
        marked += [*(blocks_of(block) if block["type"] == "tool_result" else ()), block]
    lives = [holder["cache_control"].get("ttl", "5m") for holder in (*marked, body) if holder.get("cache_control")]
    if len(lives) > 4:
        yield f"A maximum of 4 blocks with cache_control may be provided. Found {len(lives)}."
    if lives != sorted(lives):
        yield "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block"


def thinking_is_bound_to_its_prefix(body, issued):
    """Blocks may be left out from the front, but not from between others, and nothing else before one may change.

    https://platform.claude.com/docs/en/build-with-claude/preserved-thinking/prefix-checks
    """
    chain = []
    for at, message in enumerate(body["messages"]):
        for place, block in enumerate(blocks_of(message)):
            if block["type"] in THINKING:
                signature = block.get("signature") or block.get("data")
                prefix, earlier = issued.get(signature, (None, []))
                if prefix != prefix_of(body, at) or earlier[len(earlier) - len(chain) :] != chain:
                    yield f"messages.{at}.content.{place}: Invalid `signature` in `thinking` block."
                chain.append(signature)


def prefix_of(body, end=None):
    """All that a signature covers. Cache marks move on every turn, and do not count."""

    def bare(value):
        if isinstance(value, list):
            return [bare(entry) for entry in value if not (isinstance(entry, dict) and entry.get("type") in THINKING)]
        return {k: bare(v) for k, v in value.items() if k != "cache_control"} if isinstance(value, dict) else value

    messages = [message | {"content": blocks_of(message)} for message in body["messages"][:end]]
    covered = bare([blocks_of(body, "system"), body.get("tools"), messages])
    return sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()


ANTHROPIC = (
    known_fields, has_content, calls_are_answered, system_messages_are_in_place, cache_marks,
    thinking_is_bound_to_its_prefix,
)  # fmt: skip
