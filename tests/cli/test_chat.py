"""`givens chat`, on the scripted upstream."""

import asyncio
import io
import signal

import pytest
from aiohttp import web
from rich.console import Console

from givens.cli.terminal.client import Conversation, connect
from givens.cli.terminal.talk import Chat
from givens.service.errors import RefusedError
from tests.support.command import givens
from tests.support.databases import free_port
from tests.support.upstream import ANALYST, events, turn

HOSTILE = "[bold red]hot[/] [/oops] :smile: \x1b]0;title\x07 \x1b[2J \x9b31m \u202e \x00 \ud800 end"


@pytest.fixture
async def chat(proxy):
    async with connect(proxy.url) as client:

        async def play(*texts, attended=True):
            async def typed():
                for text in texts:
                    yield text

            console = Console(file=io.StringIO(), width=200)
            await Chat(Conversation(client, "model"), console, attended=attended).run(typed())
            return console.file.getvalue()

        yield play


async def overloaded(*_):
    return web.json_response({"error": {"message": "Try later."}}, status=503)


def contents(messages):
    return [message["content"] for message in messages]


async def test_each_turn_shows_its_decision_then_what_changed_then_the_reply(proxy, upstream):
    upstream.turn_readings.extend(
        [
            turn("goal", missing=["How many stones?"]),
            turn("condition"),
            turn("condition", corrects=[("80 stones", "75", "60")]),
        ]
    )
    upstream.replies.extend(["6000 pounds.", "4800 pounds."])
    typed = "What do my stones weigh?\n\nI have 80 stones of 75 pounds.\nSorry, 60 pounds.\n"
    run = await givens("chat", "--url", f"{proxy.url}/v1", typed=typed)

    assert (run.status, run.err) == (0, "")
    expected = [
        "block (prerequisites)",
        "open       How many stones?",
        "- How many stones?",
        "restart (gate_opened)",
        "confirmed  I have 80 stones of 75 pounds.",
        "6000 pounds.",
        "restart (conflict)",
        "withdrawn  I have 80 stones of 75 pounds.",
        "4800 pounds.",
    ]
    assert sorted(expected, key=run.out.index) == expected


async def test_it_starts_its_own_proxy_with_a_profile_a_system_prompt_and_the_users_key(upstream, tmp_path):
    (config := tmp_path / "givens.toml").write_text('[[profiles.bank.prerequisites]]\nname="a"\nquestion="Which one?"')
    options = ["--upstream", upstream.url, "--analyst-model", ANALYST, "--config", config, "--profile", "bank"]
    run = await givens(
        "chat", *options, "--system", "Be kind.", typed="Close it.\n/proceed\n", OPENAI_API_KEY="sk-mine"
    )

    assert (run.status, run.err) == (0, "")
    assert run.out.index("- Which one?") < run.out.index("Reply 1")
    assert upstream.prompt[0] == {"role": "system", "content": "Be kind."}
    assert upstream.headers[0]["authorization"] == "Bearer sk-mine"


async def test_a_proxy_with_access_keys_takes_the_one_in_the_environment(command, start_proxy, tmp_path):
    database = f"sqlite:///{tmp_path}/keyed.db"
    key = (await command("keys", "create", "--role", "admin", "--database", database)).out.strip()
    proxy = await start_proxy(database=database)

    assert "GIVENS_ACCESS_KEY" in (await command("chat", "--url", proxy.url)).complaint
    run = await givens("chat", "--url", proxy.url, typed="Hi\n", GIVENS_ACCESS_KEY=key, OPENAI_API_KEY="sk-mine")
    assert "goal       Hi\nReply 1" in run.out


async def test_text_is_never_markup_or_an_escape(chat, upstream):
    upstream.replies.append(HOSTILE)
    shown = await chat(HOSTILE, "/ledger", "/brief")
    assert shown.count("[bold red]hot[/] [/oops] :smile:") >= 4
    assert shown.replace("\n", "").isprintable()
    assert contents(upstream.prompt) == [HOSTILE]


async def test_the_clients_own_commands_never_reach_the_model(chat, upstream):
    shown = await chat("/ledger", "/brief", "/help", "/ledgre", "/etc/hosts is empty", "/new", "Hi", "/quit", "Unsent")
    for note in ("The ledger is empty.", "There is no brief yet.", "/restart", "There is no command /ledgre."):
        assert note in shown
    assert [contents(body["messages"]) for body in upstream.answered] == [["/etc/hosts is empty"], ["Hi"]]


async def test_an_error_leaves_the_chat_as_it_was(chat, upstream):
    upstream.replies.extend(["Hello.", overloaded])
    assert "Error: Try later." in await chat("Hi", "Lost", "Again")
    assert contents(upstream.prompt) == ["Hi", "Hello.", "Again"]


async def test_an_error_ends_a_chat_that_nobody_attends(chat, upstream):
    upstream.replies.append(overloaded)
    with pytest.raises(RefusedError, match="Try later"):
        await chat("Hi", "Unsent", attended=False)
    assert len(upstream.answered) == 1


async def test_a_reply_shows_before_it_ends_and_ctrl_c_stops_only_the_reply(proxy, upstream):
    console = Console(file=io.StringIO(), width=200)

    async def endless(request, body):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b"".join(events({"content": "The first line.\n"}, body)[:-2]))
        async with asyncio.timeout(30):
            while "The first line." not in console.file.getvalue():  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        signal.raise_signal(signal.SIGINT)
        await asyncio.Event().wait()

    async def typed():
        yield "Hi"
        yield "Thanks"

    upstream.replies.extend([endless, "Welcome."])
    async with connect(proxy.url) as client:
        await Chat(Conversation(client, "model"), console, attended=True).run(typed())
    assert "Welcome." in console.file.getvalue().partition("(stopped)")[2]
    assert contents(upstream.prompt) == ["Hi", "The first line.\n", "Thanks"]


async def test_several_models_ask_for_a_choice(command, proxy, upstream):
    async def two(_):
        return web.json_response({"data": [{"id": "small"}, {"id": "large"}]})

    upstream.routes["/v1/models"] = two
    run = await command("chat", "--url", proxy.url)
    assert run.complaint == "Error: The upstream lists 2 models, such as small, large. Name one with --model."


async def test_with_no_proxy_running_it_says_how_to_start_one(command):
    port = free_port()
    run = await command("chat", "--model", "model", GIVENS_PORT=str(port))
    assert run.complaint.startswith(f"Error: Cannot reach a proxy at http://127.0.0.1:{port}. Start one with")


async def test_a_repair_is_shown_and_each_check_is_ticked_off(start_proxy, upstream):
    proxy = await start_proxy(policy={"checks": [{"kind": "words", "max": 3}, {"kind": "text", "value": "Oslo"}]})
    upstream.replies.extend(["One two three four.", "Go north."])

    async def typed():
        yield "Plan a trip."

    async with connect(proxy.url) as client:
        console = Console(file=io.StringIO(), width=200)
        await Chat(Conversation(client, "model"), console, attended=False).run(typed())
    for line in ("repaired. The first try: The reply has 4 words", "✓ policy-1", "✗ text “Oslo”"):
        assert line in console.file.getvalue()
