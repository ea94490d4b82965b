import pytest

from givens.llm.local.request import FunctionCall
from givens.llm.local.tool_calls import split_calls, written

RAIN = FunctionCall(name="rain", arguments='{"city": "Tromsø"}')
ECHO = FunctionCall(name="echo", arguments='{"text": "</tool_call>"}')
BROKEN = '<tool_call>\n{"name": "rain", "arguments": {city}}\n</tool_call>'


async def split(text, size):
    async def pieces():
        for start in range(0, len(text), size):
            yield text[start : start + size]

    parts = [part async for part in split_calls(pieces())]
    return "".join(part for part in parts if isinstance(part, str)), [p for p in parts if not isinstance(p, str)]


@pytest.mark.parametrize("size", [1, 5, 1000])
@pytest.mark.parametrize(
    ("reply", "text", "calls"),
    [
        (written(RAIN), "", [RAIN]),
        (f"Let me look.\n{written(RAIN)}\n{written(ECHO)}\n", "Let me look.", [RAIN, ECHO]),
        (f"{written(RAIN)} Done.", " Done.", [RAIN]),
        (written(RAIN).removesuffix("</tool_call>"), "", [RAIN]),
        ('<tool_call>{"name": "now"}</tool_call>', "", [FunctionCall(name="now", arguments="{}")]),
        ("1 < 2, and <tool is no tag <tool", "1 < 2, and <tool is no tag <tool", []),
        (written(RAIN)[:30], written(RAIN)[:30], []),
        (BROKEN, BROKEN, []),
    ],
)
async def test_calls_are_told_from_text_however_the_reply_is_cut(reply, text, calls, size):
    assert await split(reply, size) == (text, calls)
