"""The OpenAI Agents SDK."""

import pytest

from tests.clients.support import SYSTEM, book, play
from tests.support.upstream import calling, turn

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


async def test_an_agent_books_the_new_date_after_a_change_of_mind(proxy, upstream):
    booked = []

    @agents.function_tool
    def search(day: str) -> str:
        return "One train, on 2027-03-03."

    @agents.function_tool
    def reserve(date: str) -> str:
        booked.append(date)
        return "Reserved."

    model = agents.OpenAIResponsesModel("model", proxy.client)
    agent = agents.Agent(name="helper", model=model, tools=[search, reserve])
    correction = turn("condition", corrects=[("3 March", "3", "5")])
    upstream.turn_readings.extend([turn("goal", "condition"), correction])
    upstream.replies.extend([calling("search", day="3 March"), "There is one."])
    first = await agents.Runner.run(agent, "Find a train. I go on 3 March.")
    upstream.replies.extend([*(calling("reserve", "call_2", date=f"2027-03-0{day}") for day in (3, 5)), "Done."])

    last = await agents.Runner.run(
        agent, [*first.to_input_list(), {"role": "user", "content": "Book 5 March instead."}]
    )

    assert (booked, last.final_output) == (["2027-03-05"], "Done.")
