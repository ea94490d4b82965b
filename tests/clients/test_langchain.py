"""LangChain's ChatOpenAI."""

from functools import reduce
from operator import add

import pytest

from tests.clients.support import SYSTEM, book, play

langchain_openai = pytest.importorskip("langchain_openai", reason="needs the dependency group `clients`")


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("responses", [False, True], ids=["chat", "responses"])
async def test_block_restart_pass_and_a_tool_loop(proxy, monkeypatch, responses, stream):
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    plain = langchain_openai.ChatOpenAI(
        model="model", base_url=f"{proxy.url}/v1", api_key="sk-test", use_responses_api=responses, max_retries=0
    )

    async def begin(with_tool):
        model, history = plain.bind_tools([book]) if with_tool else plain, [("system", SYSTEM)]

        async def reply_to(text):
            history.append(("user", text))
            while True:
                reply = (
                    reduce(add, [c async for c in model.astream(history)]) if stream else await model.ainvoke(history)
                )
                history.append(reply)
                if not reply.tool_calls:
                    return reply.text
                for call in reply.tool_calls:
                    history.append({"role": "tool", "tool_call_id": call["id"], "content": book(**call["args"])})

        return reply_to

    await play(proxy, begin)
