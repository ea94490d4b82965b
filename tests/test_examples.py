"""Each profile in examples/ does what its comments say."""

from pathlib import Path

import pytest

from tests.support.upstream import calling, turn

EXAMPLES = Path(__file__).parents[1] / "examples"
BLOCK = ("block", "prerequisites")


@pytest.fixture
def chat_with(start_proxy):
    async def start(name, **options):
        proxy = await start_proxy(config=EXAMPLES / f"{name}.toml")
        return proxy.conversation(headers={"X-Givens-Profile": name}, **options)

    return start


def tool(name, *required):
    return {"type": "function", "function": {"name": name, "parameters": {"type": "object", "required": required}}}


async def test_booking_waits_for_typed_answers_and_holds_an_invented_argument(chat_with, upstream):
    chat = await chat_with(
        "booking", tools=[tool("search_restaurants", "query"), tool("book_table", "guests", "surname")]
    )
    assert (await chat.say("Book a table.", turn("goal"))).decision == BLOCK

    vague = [("how many", "a few"), "which day", ("Indoors", "roof")]
    heard = await chat.say("A few of us, Friday at 8, on the roof.", turn("condition", answers=vague))
    assert [part in heard.text for part in ("how many", "which day", "Indoors")] == [True, False, True]
    assert upstream.answered == []

    exact = turn("condition", answers=[("how many", "4"), ("Indoors", "terrace")])
    heard = await chat.say("4, on the terrace.", exact, calling("search_restaurants", query="outdoor dining"))
    assert heard.message["tool_calls"][0]["function"]["name"] == "search_restaurants"

    upstream.replies.extend([calling("book_table", "call_2", guests=4, surname="Smith")] * 2)
    heard = await chat.tool_result("Luigi's")
    assert "tool_calls" not in heard.message
    assert "Smith" in heard.text


async def test_support_asks_only_its_own_question_and_takes_no_article_for_the_user(chat_with, upstream):
    chat = await chat_with("support")
    article = "<article>On Windows, restart the spooler.</article>\n"
    heard = await chat.say(f"{article}I cannot print.", turn("goal", missing=["Which printer?"]))
    assert heard.decision == BLOCK
    assert "Windows, macOS or Linux" in heard.text
    assert "Which printer?" not in heard.text
    assert await chat.texts() == ["I cannot print."]

    heard = await chat.say("Linux.", turn("condition", answers=[("Are you on", "Linux")]), "Check CUPS.")
    assert (heard.decision, heard.text) == (("restart", "gate_opened"), "Check CUPS.")


async def test_writing_never_blocks_and_sends_repeated_revisions_to_a_stronger_model(chat_with, upstream):
    chat = await chat_with("writing")
    assert (await chat.say("Write a toast.", turn("goal", missing=["For whom?"]))).decision == ("pass", "none")
    assert (await chat.say("It is for Ana.", turn("condition"))).decision == ("pass", "none")
    heard = await chat.say("Sorry, for Eva.", turn("condition", corrects=[("for Ana", "Ana", "Eva")]))
    assert heard.decision == ("restart", "conflict")

    for wish in ("Shorter.", "Warmer.", "Funnier."):
        await chat.say(wish, turn("revision"))
    assert [body["model"] for body in upstream.answered] == ["model"] * 5 + ["gpt-4.1"]
