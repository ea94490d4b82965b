"""The analyst finds out what its model's server accepts."""

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from givens.llm.analyst.client import AnalystClient
from givens.llm.analyst.questions.ask import Questions
from givens.llm.completions import Completions
from givens.llm.relay import Relay
from givens.service.errors import AnalystError
from givens.service.ports import Call
from givens.settings import load_settings
from givens.settings.providers import NamedModel
from tests.support.requests import failing
from tests.support.upstream import completion

NO_FORMAT = failing(422, message="Unknown field: response_format.")
ANY_VALUES = dict.fromkeys(["argument", "known", "value"], "text")
MESSAGES = [{"role": "system", "content": "Fill in the form."}, {"role": "user", "content": "Read."}]


@pytest.fixture
async def completions(upstream):
    relay = Relay(load_settings(upstream=upstream.url, retries=0))
    yield Completions(relay)
    await relay.close()


@pytest.fixture
def ask(completions):
    usual = AnalystClient(completions, None)

    async def ask(model="model", key=None, client=usual, messages=MESSAGES, **options):
        choice = await client.ask(messages, Call("s", model, key), 50, **options)
        return choice["message"]["content"]

    return ask


def sent(upstream, field):
    return [body.get(field) for body in upstream.answered]


def replying(content, finish="length", logprobs=None, usage=None, **fields):
    async def reply(request, body):
        response = completion({"role": "assistant", "content": content, **fields}, body)
        response["choices"][0] |= {"finish_reason": finish, "logprobs": logprobs}
        return web.json_response(response | ({"usage": usage} if usage else {}))

    return reply


def formats(upstream):
    return [body.get("response_format", {}).get("type") for body in upstream.answered]


async def test_it_falls_back_from_json_mode_to_plain_and_remembers_for_each_model(ask, upstream):
    upstream.replies.extend([NO_FORMAT, "{}"])
    assert await ask(json_object=True) == "{}"
    await ask(json_object=True)
    await ask("other", json_object=True)
    assert formats(upstream) == ["json_object", None, None, "json_object"]


async def test_a_request_that_fails_in_every_form_teaches_it_nothing(ask, upstream):
    upstream.replies.extend([failing(400)] * 3)
    with pytest.raises(AnalystError):
        await ask(json_object=True)
    await ask(json_object=True)
    assert formats(upstream)[3:] == ["json_object"]


@pytest.mark.parametrize("status", [401, 429, 500])
async def test_a_failure_that_is_not_about_the_form_is_not_tried_again(ask, upstream, status):
    upstream.replies.append(failing(status))
    with pytest.raises(AnalystError) as raised:
        await ask(json_object=True)
    assert (raised.value.cause, len(upstream.answered)) == ("unavailable", 1)


async def test_refusals_that_name_no_field_change_nothing_for_the_next_request(ask, upstream):
    upstream.replies.extend([failing(400, message="Your request was flagged.")] * 2 + ["{}"])
    assert await ask(json_object=True) == "{}"
    await ask(json_object=True)
    assert upstream.answered[-1] == upstream.answered[0]


async def test_a_refusal_that_repeats_the_request_costs_only_the_field_that_it_is_about(ask, upstream):
    async def repeats(request, body):
        return web.json_response({"error": {"message": "No json_object here."}, "input": body}, status=422)

    upstream.replies.append(repeats)
    await ask(json_object=True)
    assert set(upstream.answered[0]) - set(upstream.answered[1]) == {"response_format"}


async def test_a_failure_gives_the_providers_reason_without_the_users_words(ask, upstream):
    upstream.replies.append(failing(403, message="The form was flagged for 'Zebrafish 42', see our policy."))
    with pytest.raises(AnalystError, match="403: The form was flagged for '… …', see our policy"):
        await ask(messages=[MESSAGES[0], {"role": "user", "content": "Name my zebrafish 42 on the form."}])


async def test_what_one_key_is_refused_changes_nothing_for_another(ask, upstream):
    upstream.replies.append(NO_FORMAT)
    for key in ("sk-a", "sk-a", "sk-b"):
        await ask(key=key, json_object=True)
    assert formats(upstream) == ["json_object", None, None, "json_object"]


@pytest.mark.parametrize(
    ("complaints", "efforts"),
    [
        ([], ["none", "none"]),
        (["Unsupported value: 'reasoning_effort' does not support 'none'."], ["none", "minimal", "minimal"]),
        (["`reasoning_effort` must be one of `low`, `medium`, or `high`"] * 2, ["none", "minimal", "low", "low"]),
        (["This model only works in thinking mode."], ["none", "minimal", "minimal"]),
        (["Unrecognized request argument supplied: reasoning_effort"], ["none", None, None]),
    ],
)
async def test_the_effort_is_the_lowest_that_the_server_takes(ask, upstream, complaints, efforts):
    upstream.replies.extend(failing(400, message=complaint) for complaint in complaints)
    await ask(json_object=True)
    await ask(json_object=True)
    assert sent(upstream, "reasoning_effort") == efforts
    assert set(formats(upstream)) == {"json_object"}


async def test_an_effort_that_is_set_is_sent_and_its_refusal_is_logged(ask, upstream, completions):
    upstream.replies.append(failing(400, message="Invalid reasoning_effort."))
    with capture_logs() as logs:
        await ask(client=AnalystClient(completions, None, "high"))
    assert sent(upstream, "reasoning_effort") == ["high", None]
    assert [line["event"] for line in logs] == ["analyst_effort_refused"]


@pytest.mark.parametrize(
    "first",
    [
        replying("<think>Let me see"),
        replying(None),
        replying('{"lab', reasoning_content="Let me see"),
    ],
)
async def test_a_reasoning_model_gets_no_temperature_and_room_to_think_and_keeps_json_mode(ask, upstream, first):
    upstream.replies.extend([first, "{}"])
    assert await ask(json_object=True) == "{}"
    await ask(json_object=True)
    assert (sent(upstream, "max_tokens"), sent(upstream, "temperature")) == ([50, 4146, 4146], [0, None, None])
    assert formats(upstream) == ["json_object"] * 3
    assert sent(upstream, "reasoning_effort") == ["none", "low", "low"]


async def test_the_cap_takes_its_newer_name_and_the_temperature_stays(ask, upstream):
    upstream.replies.append(failing(400, message="'max_tokens' is not supported. Use 'max_completion_tokens' instead."))
    await ask()
    assert (sent(upstream, "max_completion_tokens"), sent(upstream, "temperature")) == ([None, 50], [0, 0])


async def test_a_form_that_is_cut_off_is_tried_once_more_with_room(ask, upstream):
    upstream.replies.extend([replying('{"lab'), "{}", replying('{"lab'), replying('{"labels')])
    assert await ask(json_object=True) == "{}"
    with pytest.raises(AnalystError, match="cut off by the token limit"):
        await ask(json_object=True)
    assert sent(upstream, "max_tokens") == [50, 200, 50, 200]


async def test_a_line_that_is_cut_off_is_taken_as_it_is(ask, upstream):
    upstream.replies.append(replying("A long"))
    assert await ask() == "A long"


def ranking(token):
    return {"content": [{"token": token, "logprob": 0, "top_logprobs": [{"token": token, "logprob": 0}]}]}


@pytest.mark.parametrize(
    "replies",
    [
        [failing(400, message="logprobs is not supported"), "Fine, it is."],
        [replying("**"), "**Fine**"],
        [replying("", logprobs=ranking("<think>")), "<think>Invented. Or is it?</think>\n\nThe answer is fine."],
        [replying("", reasoning="Okay", logprobs=ranking("Okay")), "fine"],
    ],
)
async def test_a_closed_question_is_answered_without_logprobs_and_after_thinking(completions, upstream, replies):
    upstream.replies.extend(replies)
    questions = Questions(AnalystClient(completions, None), Call("s", "model"))
    assert await questions.odds("invented", **ANY_VALUES) == {"fine": 1, "invented": 0}
    assert sent(upstream, "logprobs") == [True, None]


async def test_a_closed_question_that_gets_no_label_says_what_to_set(completions, upstream):
    upstream.replies.extend([replying("Well"), "Well, that depends."])
    with pytest.raises(AnalystError, match="no log probabilities: set analyst_style"):
        await Questions(AnalystClient(completions, None), Call("s", "model")).odds("invented", **ANY_VALUES)


async def test_the_instructions_get_a_cache_mark_only_where_one_is_needed(ask, upstream, completions):
    await ask("anthropic/claude-haiku-4.5")
    await ask("small", client=AnalystClient(completions, None, models={"small": NamedModel(model="claude-haiku-4-5")}))
    await ask("gpt-5.4-nano")
    part = {"type": "text", "text": "Fill in the form.", "cache_control": {"type": "ephemeral"}}
    marked = [{"role": "system", "content": [part]}, MESSAGES[1]]
    assert sent(upstream, "messages") == [marked, marked, MESSAGES]


def counting(tokens):
    return replying("{}", "stop", usage={"prompt_tokens": tokens})


@pytest.mark.parametrize(
    "reply", [counting(4096), counting(2050), failing(400, message="the request exceeds the available context size")]
)
async def test_a_prompt_that_does_not_fit_gives_no_reading_and_the_log_says_once_what_to_set(ask, upstream, reply):
    upstream.replies.extend([reply] * 4)
    with capture_logs() as logs:
        for _ in range(2):
            with pytest.raises(AnalystError):
                await ask(messages=[{"role": "user", "content": "word " * 5000}], json_object=True)
    assert ["OLLAMA_CONTEXT_LENGTH" in line["advice"] for line in logs] == [True]


async def test_a_prompt_that_is_as_long_as_a_window_by_chance_is_read(ask, upstream):
    upstream.replies.extend([counting(4096), counting(4112)])
    assert await ask(messages=[{"role": "user", "content": "word " * 4000}], json_object=True) == "{}"
