import json
from typing import Any

import pytest

from givens.llm.local.errors import RequestError
from givens.llm.local.request import parse_request


def body(**fields: Any) -> bytes:
    return json.dumps({"messages": [{"role": "user", "content": "Hi"}], **fields}).encode()


def tool(name: str) -> dict[str, Any]:
    return {"type": "function", "function": {"name": name}}


@pytest.mark.parametrize(
    ("request_body", "param"),
    [
        (b"{", None),
        (body(messages=[]), "messages"),
        (body(messages=[{"role": "narrator", "content": "Hi"}]), "messages.0.role"),
        (body(messages=[{"role": "function", "content": "42"}]), "functions"),
        (body(tools=[{"type": "function", "function": {}}]), "tools.0.function.name"),
        (body(tool_choice="required"), "tool_choice"),
        (body(tools=[tool("add")], tool_choice=tool("divide")), "tool_choice"),
        (body(temperature=3), "temperature"),
        (body(n=2), "n"),
        (body(logprobs=True, max_tokens=2), "logprobs"),
    ],
)
def test_a_refusal_names_the_parameter_at_fault(request_body: bytes, param: str | None) -> None:
    with pytest.raises(RequestError) as refusal:
        parse_request(request_body)
    assert refusal.value.param == param


def test_unknown_fields_are_ignored() -> None:
    assert parse_request(body(service_tier="flex")) == parse_request(body())
