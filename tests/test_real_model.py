"""The whole path on a real model, through OpenAI's own package.

The smallest model is a poor analyst, so its tests assert what must hold whatever it proposes.
That includes a reply that is none of the labels, `analyst_invalid`: in a close call, the CPU's rounding decides.
"""

import asyncio
import re
from subprocess import PIPE, STDOUT

import psutil
import pytest
from openai import AsyncOpenAI

from tests.support.command import GIVENS, environment
from tests.support.local_model import DEMO_MODEL, SMALL_MODEL

pytestmark = pytest.mark.real_model

QUESTION = "What is your customer number?"
SAMPLING = {"model": SMALL_MODEL, "temperature": 0, "max_tokens": 12}


@pytest.mark.parametrize(
    ("style", "deadline", "failures"),
    [
        ("questions", 300, ("analyst_invalid",)),
        # Given a JSON form, this model tends to ramble to the token limit. That may cost help, but never the answer.
        ("json", 5, ("analyst_timeout", "analyst_invalid")),
    ],
)
async def test_block_edit_and_restart_whatever_the_analyst_does(
    start_proxy, small_model_url, style, deadline, failures
):
    # Under a strict gate, a declared prerequisite blocks even if the analyst takes the request for small talk.
    policy = {"gate": "strict", "prerequisites": [{"name": "customer", "question": QUESTION, "type": "integer"}]}
    analyst = {"analyst_model": SMALL_MODEL, "analyst_style": style, "analyst_timeout": deadline}
    proxy = await start_proxy(upstream=small_model_url, policy=policy, **analyst)
    chat = proxy.conversation(**SAMPLING)

    async def say(text, **options):
        heard = await chat.say(text, **options)
        assert heard.degraded in (None, *failures)
        assert heard.text.strip()
        return heard

    async def last_turn():
        return (await proxy.get(f"{chat.path}/turns"))["turns"][-1]

    async def edit(status, words, change):
        item = next(item for item in (await chat.ledger())[status] if words in item["text"])
        assert (await proxy.request("PATCH", f"{chat.path}/items/{item['id']}", change)).status == 200

    heard = await say("What do my stones weigh?")
    assert heard.decision == ("block", "prerequisites")
    assert QUESTION in heard.text
    assert (await last_turn())["prompt"] is None

    await edit("unconfirmed", QUESTION, {"status": "confirmed", "text": "4711"})
    proceed = {"X-Givens-Proceed": "true"}  # It may find more to ask.
    heard = await say("I have 80 stones of 75 pounds.", headers=proceed)
    assert heard.decision == ("restart", "edit")
    assert "4711" in str((await last_turn())["prompt"])

    assert (await proxy.request("POST", f"{chat.path}/restart")).status == 200
    heard = await say("Sorry, 60 pounds.", headers=proceed)
    assert heard.decision == ("restart", "requested")
    # The analyst decides whether earlier replies stay in the prompt, and whether the correction is applied in place.
    prompt = (await last_turn())["prompt"]
    assert prompt[0]["role"] == prompt[-1]["role"] == "user"
    assert "60 pounds" in prompt[-1]["content"]
    assert "80 stones" in str(prompt)

    ledger = await chat.ledger()
    items = [item for name in ("confirmed", "unconfirmed", "withdrawn") for item in ledger[name]]
    items += [item for goal in ledger["goals"] for item in goal["items"]]
    said = {message["content"] for message in chat.messages if message["role"] == "user"}
    assert said <= {item["source"]["quote"] for item in items}
    assert {item["source"]["role"] for item in ledger["confirmed"]} <= {"user", "rest"}


async def test_the_demos_model_reads_a_polite_correction(start_proxy, demo_model_url):
    analyst = {"analyst_model": DEMO_MODEL, "analyst_style": "questions", "analyst_timeout": 400}
    proxy = await start_proxy(upstream=demo_model_url, **analyst)
    chat = proxy.conversation(**SAMPLING | {"model": DEMO_MODEL})
    first = await chat.say("There are 20 children in the class. Each ticket costs 6 dollars. What is the total?")
    second = await chat.say("Sorry, there are 30 children, not 20.")

    assert (first.degraded, second.degraded, second.decision) == (None, None, ("restart", "conflict"))
    assert await chat.texts("withdrawn") == ["There are 20 children in the class."]
    [brief] = (await proxy.get(f"{chat.path}/turns"))["turns"][-1]["prompt"]
    assert ("There are 30 children in the class." in brief["content"], "20" in brief["content"]) == (True, False)


@pytest.mark.usefixtures("small_model_url")  # It downloads the model, or skips.
async def test_serve_local_answers_with_no_key_and_takes_its_model_along_when_it_stops(tmp_path):
    server = await asyncio.create_subprocess_exec(
        *GIVENS,
        *("serve", "--local", "--port", "0"),
        cwd=tmp_path,
        env=environment(GIVENS_LOCAL_MODEL=SMALL_MODEL),
        stdout=PIPE,
        stderr=STDOUT,
    )
    try:
        async with asyncio.timeout(240):
            output = b""
            while not (found := re.search(rb"http://\S+/v1", output)):
                output += (line := await server.stdout.readline())
                assert line, output
            children = psutil.Process(server.pid).children()
            # The address is printed a moment before the server listens on it.
            async with AsyncOpenAI(base_url=found[0].decode(), api_key="unused", max_retries=10) as client:
                assert [model.id async for model in client.models.list()] == [SMALL_MODEL]
                response = await client.chat.completions.with_raw_response.create(
                    messages=[{"role": "user", "content": "Name a colour."}],
                    extra_headers={"X-Givens-Proceed": "true"},
                    stream=True,
                    **SAMPLING,
                )
                pieces = [choice.delta.content or "" async for chunk in response.parse() for choice in chunk.choices]
            assert "".join(pieces).strip()
            assert response.headers["x-givens-action"] == "pass"
            assert response.headers.get("x-givens-degraded") in (None, "analyst_invalid")
            server.terminate()
            await server.wait()
    finally:
        if server.returncode is None:
            server.kill()
            await server.wait()
    assert children
    _, alive = psutil.wait_procs(children, timeout=10)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
