"""What the model chooses to say varies with the CPU's rounding, so a test that needs certain words dictates them."""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from openai import BadRequestError, OpenAI

from tests.support.local_model import SMALL_MODEL

pytestmark = pytest.mark.real_model

CAPITAL = "What is the capital of France?"
STORY = "Tell a long story."
PARIS = "The capital of France is Paris. It lies on the Seine, in the north of the country."


def ask(client: OpenAI, prompt: str, **options: Any) -> Any:
    messages = [{"role": "user", "content": prompt}]
    return client.chat.completions.create(model="any", messages=messages, **{"max_tokens": 24, **options})


def answer(client: OpenAI, prompt: str, **options: Any) -> str:
    return ask(client, prompt, **options).choices[0].message.content


def saying(text: str) -> dict[str, Any]:
    """A response format that allows one reply: `text` in double quotes."""
    return {"type": "json_schema", "json_schema": {"name": "dictated", "schema": {"const": text}}}


def test_the_model_is_listed(client: OpenAI) -> None:
    assert [model.id for model in client.models.list()] == [SMALL_MODEL]


def test_a_question_is_answered(client: OpenAI) -> None:
    reply = ask(client, CAPITAL, max_tokens=100, response_format=saying(PARIS))
    assert reply.model == SMALL_MODEL
    assert reply.choices[0].message.role == "assistant"
    assert reply.choices[0].message.content == json.dumps(PARIS)
    assert reply.choices[0].finish_reason == "stop"


def test_a_stream_carries_the_text_and_usage_of_the_whole_reply(client: OpenAI) -> None:
    options = {"max_tokens": 6, "response_format": saying(PARIS)}
    ask(client, CAPITAL, **options)  # A prompt that is read and one that is cached round differently.
    whole = ask(client, CAPITAL, **options)
    *chunks, last = ask(client, CAPITAL, **options, stream=True, stream_options={"include_usage": True})
    choices = [chunk.choices[0] for chunk in chunks]
    assert choices[0].delta.role == "assistant"
    assert "".join(choice.delta.content or "" for choice in choices) == whole.choices[0].message.content
    assert [choice.finish_reason for choice in choices] == [None] * 6 + ["length"]
    assert (last.choices, last.usage) == ([], whole.usage)


def test_usage_counts_a_reply_that_is_cut_short(client: OpenAI) -> None:
    reply = ask(client, STORY, max_tokens=None, max_completion_tokens=3, response_format=saying(PARIS))
    assert reply.choices[0].finish_reason == "length"
    assert reply.usage.completion_tokens == 3
    assert reply.usage.total_tokens == reply.usage.prompt_tokens + 3


def test_a_stop_string_may_span_tokens(client: OpenAI) -> None:
    choice = ask(client, CAPITAL, max_tokens=100, stop=["never", "tal of Fr"], response_format=saying(PARIS)).choices[0]
    assert (choice.message.content, choice.finish_reason) == ('"The capi', "stop")


def test_a_seed_decides_the_sample(client: OpenAI) -> None:
    # The first reply is left out: a prompt that is read and one that is cached round differently.
    seeds = (1, 1, 1, 2, 3, 4, 5)
    _, first, again, *others = (answer(client, STORY, temperature=0.7, seed=seed, max_tokens=8) for seed in seeds)
    assert first == again
    assert set(others) != {first}


def test_requests_sent_together_get_their_own_answers(client: OpenAI) -> None:
    cities = ["Paris", "Tokyo", "Rome", "Berlin"]
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda city: answer(client, f"Say {city}.", response_format=saying(city)), cities)
    assert list(map(json.loads, answers)) == cities


@pytest.mark.parametrize(
    "schema",
    [{"type": "colour"}, {"$ref": "#/$defs/missing"}, {"type": "string", "pattern": "("}],
    ids=["type", "reference", "pattern"],
)
def test_a_broken_schema_is_refused_and_disturbs_no_other_request(client: OpenAI, schema: dict[str, Any]) -> None:
    format_ = {"type": "json_schema", "json_schema": {"name": "broken", "schema": schema}}
    running = ask(client, STORY, max_tokens=12, stream=True, response_format=saying(PARIS))
    with pytest.raises(BadRequestError, match="schema cannot be enforced") as refusal:
        ask(client, CAPITAL, response_format=format_, stream=True)
    assert refusal.value.param == "response_format"
    assert list(running)[-1].choices[0].finish_reason == "length"


def test_a_reply_follows_its_json_schema(client: OpenAI) -> None:
    schema = {
        "type": "object",
        "properties": {"city": {"enum": ["Paris", "Zürich"]}, "sure": {"type": "boolean"}},
        "required": ["city", "sure"],
        "additionalProperties": False,
    }
    format_ = {"type": "json_schema", "json_schema": {"name": "capital", "schema": schema}}
    # A schema allows white space without end, and this model pads with it unless it is shown the layout.
    prompt = 'Repeat this line of JSON exactly: {"city": "Rome", "sure": true}'
    choice = ask(client, prompt, max_tokens=60, response_format=format_).choices[0]
    allowed = [{"city": city, "sure": sure} for city in ("Paris", "Zürich") for sure in (True, False)]
    assert json.loads(choice.message.content) in allowed
    assert choice.finish_reason == "stop"


def test_json_mode_opens_an_object_whatever_is_asked(client: OpenAI) -> None:
    assert answer(client, STORY, max_tokens=2, response_format={"type": "json_object"}).startswith("{")


def test_logprobs_rank_the_likeliest_first_tokens(client: OpenAI) -> None:
    choice = ask(client, CAPITAL, max_tokens=1, logprobs=True, top_logprobs=5).choices[0]
    [chosen] = choice.logprobs.content
    logprobs = [entry.logprob for entry in chosen.top_logprobs]
    assert choice.message.content == chosen.token == chosen.top_logprobs[0].token
    assert len({entry.token for entry in chosen.top_logprobs}) == 5
    assert logprobs == sorted(logprobs, reverse=True)


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_beyond_the_window_is_refused(client: OpenAI, stream: bool) -> None:
    with pytest.raises(BadRequestError, match="maximum context length is 8192 tokens") as refusal:
        ask(client, "word " * 9000, stream=stream)
    assert refusal.value.code == "context_length_exceeded"


def test_tools_are_refused(client: OpenAI) -> None:
    with pytest.raises(BadRequestError, match="does not support tools") as refusal:
        ask(client, CAPITAL, tools=[{"type": "function", "function": {"name": "look_up"}}])
    assert (refusal.value.param, refusal.value.code) == ("tools", "unsupported_parameter")
