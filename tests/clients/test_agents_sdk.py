"""The OpenAI Agents SDK."""

import pytest

from tests.clients.support import SYSTEM, book, play

agents = pytest.importorskip("agents", reason="needs the dependency group `clients`")
agents.set_tracing_disabled(True)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("way", ["responses", "chained", "chat"])
async def test_block_restart_pass_and_a_tool_loop(proxy, way, stream):
    kind = agents.OpenAIChatCompletionsModel if way == "chat" else agents.OpenAIResponsesModel

    async def begin(with_tool):
        tools = [agents.function_tool(book)] if with_tool else []
        agent = agents.Agent(name="helper", instructions=SYSTEM, model=kind("model", proxy.client), tools=tools)
        history, options = [], {}

        async def reply_to(text):
            said = [*history, {"role": "user", "content": text}]
            if stream:
                result = agents.Runner.run_streamed(agent, said, **options)
                async for _ in result.stream_events():
                    pass
            else:
                result = await agents.Runner.run(agent, said, **options)
            if way == "chained":
                options["previous_response_id"] = result.last_response_id
            else:
                history[:] = result.to_input_list()
            return result.final_output

        return reply_to

    await play(proxy, begin)
