"""The tools of a request to the Responses API, which may stand in its history and in namespaces."""

from collections.abc import Iterator

from givens.core.chat.messages import Message, is_system
from givens.formats.base import Body, native_of
from givens.formats.checks import objects, present, string, without
from givens.formats.openai_responses.items import FORMAT

FUNCTIONS = ("function", "custom")


def tools_in(body: Body, messages: list[Message]) -> Iterator[tuple[str | None, Body]]:
    """Each with its namespace, if it has one."""
    tools = objects(body.get("tools"), "tools")
    for message in filter(is_system, messages):
        for item in native_of(message, FORMAT).get("items", ()):
            if item.get("type") == "additional_tools":
                tools = [*tools, *objects(item.get("tools"), "additional_tools.tools")]
    for tool in tools:
        if tool.get("type") == "namespace":
            for inner in objects(tool.get("tools"), "namespace.tools"):
                string(inner, "name", "namespace.tools")
                yield string(tool, "name", "namespace"), inner
        else:
            yield None, tool


def nested(flat: Body) -> Body:
    """Chat Completions keeps the fields of a tool or a format one level further down."""
    kind = flat.get("type")
    if kind not in (*FUNCTIONS, "json_schema"):
        return flat
    return {"type": kind, kind: present(without(flat, ("type",)))}
