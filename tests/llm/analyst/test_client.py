"""The analyst finds out what its model's server accepts."""

import pytest
from aiohttp import web

from givens.llm.analyst.client import AnalystClient
from givens.llm.completions import Completions
from givens.llm.relay import Relay
from givens.service.errors import AnalystError
from givens.service.ports import Call
from givens.settings import load_settings
from tests.support.requests import failing
from tests.support.upstream import completion

SCHEMA = {"title": "form", "type": "object"}


@pytest.fixture
async def ask(upstream):
    relay = Relay(load_settings(upstream=upstream.url, retries=0))
    client = AnalystClient(Completions(relay), None)

    async def ask(model="model", **options):
        choice = await client.ask([{"role": "user", "content": "Read."}], Call("s", model, None), 50, **options)
        return choice["message"]["content"]

    yield ask
    await relay.close()


def formats(upstream):
    return [body.get("response_format", {}).get("type") for body in upstream.answered]


async def test_it_falls_back_from_a_schema_to_json_mode_to_plain_and_remembers_for_each_model(ask, upstream):
    upstream.replies.extend([failing(400), failing(422), "{}"])
    assert await ask(schema=SCHEMA) == "{}"
    await ask(schema=SCHEMA)
    await ask("other", schema=SCHEMA)
    assert formats(upstream) == ["json_schema", "json_object", None, None, "json_schema"]


async def test_a_request_that_fails_in_every_form_teaches_it_nothing(ask, upstream):
    upstream.replies.extend([failing(400)] * 3)
    with pytest.raises(AnalystError):
        await ask(schema=SCHEMA)
    await ask(schema=SCHEMA)
    assert formats(upstream)[3:] == ["json_schema"]


@pytest.mark.parametrize("status", [401, 429, 500])
async def test_a_failure_that_is_not_about_the_form_is_not_tried_again(ask, upstream, status):
    upstream.replies.append(failing(status))
    with pytest.raises(AnalystError) as raised:
        await ask(schema=SCHEMA)
    assert (raised.value.cause, len(upstream.answered)) == ("unavailable", 1)


async def only_thinks(request, body):
    response = completion({"role": "assistant", "content": "<think>Let me see"}, body)
    response["choices"][0]["finish_reason"] = "length"
    return web.json_response(response)


@pytest.mark.parametrize("first", [failing(400, message="Unsupported parameter: 'max_tokens'."), only_thinks])
async def test_a_reasoning_model_gets_no_temperature_and_no_budget_and_keeps_the_schema(ask, upstream, first):
    upstream.replies.extend([first, "{}"])
    assert await ask(schema=SCHEMA) == "{}"
    await ask(schema=SCHEMA)
    assert [set(body) for body in upstream.answered[1:]] == [{"model", "messages", "response_format"}] * 2
    assert formats(upstream) == ["json_schema"] * 3


async def test_logprobs_are_left_out_where_they_are_refused(ask, upstream):
    upstream.replies.append(failing(400))
    await ask(logprobs=True)
    assert ["logprobs" in body for body in upstream.answered] == [True, False]
