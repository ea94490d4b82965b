"""`givens demo`, on the scripted upstream."""

import io

import pytest
from aiohttp import web
from rich.console import Console

from givens.cli.terminal.client import connect
from givens.cli.terminal.comparison import Script, compare, read_script
from givens.core.resources import prompt_path
from givens.settings import SettingsError
from tests.support.databases import free_port
from tests.support.upstream import ANALYST, events, turn


def streamed(text, body):
    message = {"role": "assistant", "content": text}
    return web.Response(body=b"".join(events(message, body)), content_type="text/event-stream")


async def count_messages(_, body):
    """The two sides ask at once, so a reply depends on what was asked and not on the order."""
    return streamed(f"I was sent {len(body['messages'])} messages.", body)


async def played(proxy, script, sampling):
    console = Console(file=io.StringIO(), width=200)
    async with connect(proxy.url) as client:
        await compare(script, sampling, console, client, "model")
    return console.file.getvalue()


async def test_both_sides_are_shown_as_they_came_out(command, upstream, tmp_path):
    upstream.replies.extend([count_messages] * 8)
    upstream.turn_readings.extend(
        [
            turn("goal", shape="problem", missing=["How many children?"]),
            turn("condition"),
            turn("condition"),
            turn("condition", corrects=[("20 children", "20", "30")]),
        ]
    )
    run = await command("demo", "--upstream", upstream.url, "--analyst-model", ANALYST)

    assert (run.status, run.err) == (0, "")
    decisions = ["block (prerequisites)", "restart (gate_opened)", "restart (new_condition)", "restart (conflict)"]
    assert sorted(decisions, key=run.out.index) == decisions
    ledger, _, rest = run.out.partition("The ledger")[2].partition("What Givens sent")
    assert "withdrawn  There are 20 children in the class." in ledger
    brief, _, last = rest.partition("The last replies")
    assert "There are 30 children in the class." in brief
    assert last.index("I was sent 8 messages.") < last.index("I was sent 2 messages.")

    script = read_script(prompt_path("demo.toml"))
    longest = max((body["messages"] for body in upstream.answered), key=len)
    assert [message["content"] for message in longest if message["role"] == "user"] == script.turns
    assert len(upstream.answered) == 7
    assert script.answer not in str(upstream.answered + upstream.analysed)
    assert list(tmp_path.iterdir()) == []


async def test_a_failed_analyst_is_shown_and_not_hidden(proxy, upstream):
    upstream.turn_readings.extend(["nonsense"] * 3)
    assert "degraded (analyst" in await played(proxy, Script(turns=["Hello?"]), {})


async def test_a_model_that_refuses_a_temperature_is_asked_without_one(proxy, upstream):
    async def fussy(_, body):
        if "temperature" in body:
            return web.json_response({"error": {"message": "Unsupported.", "param": "temperature"}}, status=400)
        return streamed("Fine.", body)

    upstream.replies.extend([fussy] * 4)
    shown = await played(proxy, Script(turns=["Hello?"]), {"temperature": 0})
    assert shown.partition("The last replies")[2].count("Fine.") == 2


async def test_with_no_model_it_says_what_to_type(command):
    run = await command("demo")
    assert run.status == 2
    assert "givens demo --local" in run.err


async def test_an_unreachable_upstream_gets_one_sentence(command):
    url = f"http://127.0.0.1:{free_port()}/v1"
    run = await command("demo", "--upstream", url, "--model", "model", GIVENS_RETRIES="0")
    assert run.complaint == f"Error: Cannot reach the upstream at {url}."


@pytest.mark.parametrize("text", ["", "turns = []", 'turns = [" "]', 'turns = "Hello"'])
def test_a_script_without_turns_is_refused(tmp_path, text):
    (path := tmp_path / "script.toml").write_text(text)
    with pytest.raises(SettingsError, match="turns is not valid"):
        read_script(path)
