"""What OpenAI's Responses API refuses, beyond the unknown ids and unanswered calls that every scripted one does."""

from openai.types.responses.response_create_params import ResponseCreateParamsStreaming


def items_of(body):
    return body["input"] if isinstance(body["input"], list) else []


def known_parameters(body, issued):
    """https://github.com/aaif-goose/goose/issues/2564, with the parameters that OpenAI's SDK declares."""
    for name in body.keys() - ResponseCreateParamsStreaming.__annotations__.keys():
        yield f"Unsupported parameter: '{name}'."


def trigger_comes_last(body, issued):
    """https://github.com/james-6-23/codex2api/pull/546"""
    if any(item.get("type") == "compaction_trigger" for item in items_of(body)[:-1]):
        yield "The 'compaction_trigger' item must be the final input item."


def reasoning_stays_with_its_item(body, issued):
    """https://github.com/vercel/ai/issues/7099, https://github.com/TanStack/ai/issues/1212"""
    ids = [item.get("id") for item in items_of(body)]
    for reasoning, following in issued.items():
        if reasoning in ids and ids[ids.index(reasoning) + 1 :][:1] != [following]:
            yield f"Item '{reasoning}' of type 'reasoning' was provided without its required following item."
        if following in ids and reasoning not in ids:
            yield f"Item '{following}' was provided without its required 'reasoning' item."


OPENAI = (known_parameters, trigger_comes_last, reasoning_stays_with_its_item)
