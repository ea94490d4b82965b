"""What happened: the tool calls that ran, their results and the model's reports. A restart never hides these."""

from collections.abc import Mapping
from itertools import groupby, pairwise
from string import Template

from givens.core.history import Step
from givens.core.ledger import Ledger
from givens.core.messages import (
    Message,
    answered_call,
    calls_of,
    is_tool_result,
    spoken_text,
    text_of,
    tokens_in,
    without_native,
)
from givens.core.segments import Delimiters, take_context
from givens.core.wording import Wording
from givens.core.words import clip

_SHORT_RESULT = 300


def actions(
    ledger: Ledger, copies: Mapping[int, Step], words: Wording, delimiters: Delimiters
) -> tuple[list[Message], list[int]]:
    """The messages, and the nodes that they come from. The client's own copy of a result is preferred."""
    messages: list[Message] = []
    nodes: list[int] = []
    for turn, group in groupby(ledger.path, key=lambda node: ledger.path[node].turn):
        steps = list(group)
        done: list[Message] = []
        for asked, answered in pairwise(steps):
            if ledger.path[asked].is_reply:
                results = copies[answered].said if answered in copies else ledger.path[answered].messages
                done += _exchange(ledger.path[asked].messages, results, delimiters)
                nodes += (asked, answered)
        last, draft = ledger.path[steps[-1]], ledger.drafts.get(f"r{steps[-1]}")
        if last.is_reply and draft and (draft.kind == "report" or (done and not draft.stale)):
            done.append({"role": "assistant", "content": draft.text})
            nodes.append(steps[-1])
        elif done:
            # An answer worked out from a tool's result goes stale like any other. Some templates need a reply here.
            done.append({"role": "assistant", "content": words.omitted})
        if done:
            # The user's own words may have been withdrawn since, and many templates need roles to alternate.
            messages += ({"role": "user", "content": Template(words.acted).substitute(turn=turn)}, *done)
    return messages, nodes


def shortened(messages: list[Message], excess: int, words: Wording) -> list[Message]:
    """With the oldest long results cut down, and marked so, until `excess` tokens are saved."""
    kept = []
    for message in messages:
        if excess > 0 and message["role"] != "assistant" and len(text := text_of(message)) > 2 * _SHORT_RESULT:
            short = without_native(message) | {"content": f"{clip(text, _SHORT_RESULT)} {words.shortened}"}
            excess -= tokens_in([message]) - tokens_in([short])
            message = short
        kept.append(message)
    return kept


def _exchange(asked: tuple[Message, ...], answered: tuple[Message, ...], delimiters: Delimiters) -> list[Message]:
    text = "".join(map(spoken_text, asked))
    results = [message for message in answered if is_tool_result(message)]
    if not results:
        # An agent that sends a tool's output as marked context.
        output = "\n".join(part for message in answered for part in take_context(text_of(message), delimiters)[1])
        return [{"role": "assistant", "content": text}, {"role": "user", "content": output}] if output else []
    ids = set(map(answered_call, results))
    calls = [call for message in asked for call in calls_of(message) if call.get("id") in ids]
    if not calls:
        return []
    # Built anew, since a provider's reasoning blocks are bound to a prefix that the restart has removed.
    call: Message = {"role": "assistant", "content": text or None}
    call |= {"function_call": calls[0]["function"]} if results[0]["role"] == "function" else {"tool_calls": calls}
    return [call, *(result for result in results if answered_call(result) in {call.get("id") for call in calls})]
