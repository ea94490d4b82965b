"""The model's own chat template, with what `transformers` gives such templates."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from time import strftime
from typing import Any, TypeAlias

from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from givens.llm.local.checkpoint import TEMPLATE_FILE
from givens.llm.local.errors import LocalModelError
from givens.llm.local.request import Message, Tool
from givens.llm.local.tool_calls import OPEN, written

Turn: TypeAlias = tuple[str, str]
"""A role and a text."""
_PROBE = "a later system message"


class _Generation(Extension):
    """`{% generation %}` marks the assistant's words for training, and changes no text."""

    tags = {"generation"}  # noqa: RUF012  (Jinja's own declaration)

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class ChatTemplate:
    def __init__(self, folder: Path) -> None:
        if (folder / TEMPLATE_FILE).exists():
            source = (folder / TEMPLATE_FILE).read_text(encoding="utf-8")
        else:
            source = json.loads((folder / "tokenizer_config.json").read_bytes()).get("chat_template")
        if not isinstance(source, str):
            raise LocalModelError("The model has no chat template: choose an Instruct model.")
        environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation])
        self._template = environment.from_string(source, {"strftime_now": strftime})
        self.has_tools = OPEN in source
        probe = [("user", "."), ("system", _PROBE), ("user", ".")]
        self._keeps_later_system = _PROBE in self._render(probe, [])

    def render(self, messages: Sequence[Message], tools: Sequence[Tool], escape: Callable[[str], str]) -> str:
        """The prompt, up to the start of the reply. All that the client wrote goes through `escape`."""
        turns = [_turn(message) for message in messages]
        if not self._keeps_later_system:
            turns = _with_one_system_message(turns)
        described = [json.loads(escape(tool.model_dump_json(exclude_none=True))) for tool in tools]
        return self._render([(role, escape(text)) for role, text in turns], described)

    def _render(self, turns: Sequence[Turn], tools: list[Any]) -> str:
        return self._template.render(
            messages=[{"role": role, "content": text} for role, text in turns],
            tools=tools,
            add_generation_prompt=True,
            # Thinking takes minutes on a CPU, and leaves no first token to read a label from.
            enable_thinking=False,
        )


def _turn(message: Message) -> Turn:
    """SmolLM3's template ignores `tool_calls`, so they go into the text, as the model would have written them."""
    calls = (written(call.function) for call in message.tool_calls or ())
    return "system" if message.role == "developer" else message.role, "\n".join(filter(None, (message.text, *calls)))


def _with_one_system_message(turns: list[Turn]) -> list[Turn]:
    rules = [text for role, text in turns if role == "system"]
    return [("system", "\n\n".join(rules)), *(turn for turn in turns if turn[0] != "system")] if rules else turns
