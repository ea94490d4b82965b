"""pydantic-ai, on each of its three models that Givens can serve."""

import pytest

from tests.clients.support import SYSTEM, book, play
from tests.support.speakers import MessagesSpeaker

pydantic_ai = pytest.importorskip("pydantic_ai", reason="needs the dependency group `clients`")


def model_for(proxy, way):
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    if way == "messages":
        return AnthropicModel("model", provider=AnthropicProvider(anthropic_client=MessagesSpeaker(proxy).client))
    kind = OpenAIChatModel if way == "chat" else OpenAIResponsesModel
    return kind("model", provider=OpenAIProvider(openai_client=proxy.client))


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("way", ["chat", "responses", "messages"])
async def test_block_restart_pass_and_a_tool_loop(proxy, way, stream):
    async def begin(with_tool):
        agent = pydantic_ai.Agent(model_for(proxy, way), instructions=SYSTEM, tools=[book] if with_tool else [])
        history = []

        async def reply_to(text):
            if stream:
                async with agent.run_stream(text, message_history=history) as result:
                    output = await result.get_output()
            else:
                output = (result := await agent.run(text, message_history=history)).output
            history[:] = result.all_messages()
            return output

        return reply_to

    await play(proxy, begin)
