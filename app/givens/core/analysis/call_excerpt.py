"""What the analyst is shown of a tool call and of where its values could have come from. Each part has a budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from givens.core.chat.history import History
from givens.core.chat.messages import Message, calls_of, is_tool_result, spoken_text, text_of
from givens.core.gate.sources import stated
from givens.core.gate.tool_calls import Change, Doubt
from givens.core.gate.tools import Tool, function_of, name_of
from givens.core.ledger.state import Ledger
from givens.core.text.matching import clip

# In characters. The latest messages are shown at length, and earlier ones briefly.
_CONVERSATION, _SYSTEM, _STATED, _CALL, _LINE = 9000, 1500, 1500, 1200, 200
_RECENT_MESSAGES, _RECENT, _EARLIER = 6, 1400, 400
_MESSAGES = 60
MAX_DOUBTS = 40


@dataclass(frozen=True, slots=True)
class CallExcerpt:
    known: str
    """The conversation, with who said what."""
    quotable: str
    """Of that, all but the model's own words."""
    withdrawn: tuple[str, ...]
    calls: tuple[dict[str, str], ...]
    doubts: tuple[Doubt, ...]


def call_excerpt(
    ledger: Ledger,
    history: History,
    changes: Sequence[Change],
    reply: Message,
    tools: Sequence[Tool],
    doubts: Sequence[Doubt],
) -> CallExcerpt:
    lines = [*_latest(history)][::-1]
    shown = "\n".join(text for _, text in lines)
    earlier = [text for text in islice(stated(ledger), _MESSAGES) if text not in shown][::-1]
    lines.insert(0, ("user, earlier", clip(" / ".join(clip(text, _LINE) for text in earlier), _STATED)))
    lines.insert(0, ("system", clip("\n".join(map(text_of, history.instructions)), _SYSTEM)))
    about = {name_of(tool): clip(str(function_of(tool).get("description", "")), _LINE) for tool in tools}
    doubted = (call for call in calls_of(reply) if any(doubt.call == call.get("id") for doubt in doubts))
    return CallExcerpt(
        known="\n".join(f"[{role}] {text}" for role, text in lines if text),
        quotable="\n".join(text for role, text in lines if not role.startswith("assistant")),
        withdrawn=tuple(clip(f"{each.old} → {each.new}" if each.new else each.old, _LINE) for each in changes),
        calls=tuple(
            {"tool": name_of(call), "about": about.get(name_of(call), ""), "arguments": clip(_given(call), _CALL)}
            for call in islice(doubted, _RECENT_MESSAGES)
        ),
        doubts=tuple(doubts[:MAX_DOUBTS]),
    )


def _latest(history: History) -> Iterator[tuple[str, str]]:
    """The newest first."""
    room = _CONVERSATION
    messages = (message for step in reversed(history.steps) for message in reversed(step.messages))
    for back, message in enumerate(islice(messages, _MESSAGES)):
        role = "tool" if is_tool_result(message) else message["role"]
        called = "; ".join(f"{name_of(call)}({_given(call)})" for call in calls_of(message))
        text = clip(f"{spoken_text(message)} {called}".strip(), _RECENT if back < _RECENT_MESSAGES else _EARLIER)
        if (room := room - len(text)) < 0:
            return
        yield "assistant calls" if called else role, text


def _given(call: Tool) -> str:
    return str(function_of(call).get("arguments") or function_of(call).get("input") or "")
