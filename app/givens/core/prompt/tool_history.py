"""What happened: the tool calls that ran, their results and the model's reports. A restart never hides these."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from string import Template

from givens.core.chat.history import Step
from givens.core.chat.messages import (
    Message,
    answered_call,
    calls_of,
    is_tool_result,
    ran_by_provider,
    spoken_text,
    text_of,
    tokens_in,
    without_native,
)
from givens.core.ledger.ids import reply_id
from givens.core.ledger.state import Ledger
from givens.core.prompt.phrases import Phrases, paragraphs
from givens.core.text.matching import clip
from givens.core.text.segments import Delimiters, take_context

_SHORT_RESULT = 300
_PROVIDERS_CALL = 1000
"""The most characters kept of the input, and of the output, of a call that the provider ran."""


@dataclass(slots=True)
class Actions:
    messages: list[Message] = field(default_factory=list)
    reports: list[int] = field(default_factory=list)
    """The nodes of the replies that are among the messages, whole."""
    until: int = 0
    """The last node that the messages come from."""


def actions(ledger: Ledger, copies: Mapping[int, Step], phrases: Phrases, delimiters: Delimiters) -> Actions:
    """The client's own copy of a result is preferred."""
    found = Actions()
    for turn, group in groupby(ledger.path, key=lambda node: ledger.path[node].turn):
        steps = list(group)
        done: list[Message] = []
        # A provider's own calls cannot be sent back without the reasoning around them, so they are told in text.
        ran: list[str] = []
        for node, answered in zip_longest(steps, steps[1:]):
            said = ledger.path[node]
            if said.is_reply and (lines := _providers_calls(said.messages)):
                ran += lines
                found.until = node
            if said.is_reply and answered is not None:
                results = copies[answered].said if answered in copies else ledger.path[answered].messages
                done += _exchange(said.messages, results, delimiters)
                found.until = answered
                found.reports.append(node)
        draft = ledger.drafts.get(reply_id(steps[-1]))
        if draft and (draft.kind == "report" or ((done or ran) and not draft.stale)):
            ending = draft.text
            found.until = draft.node
            found.reports.append(draft.node)
        elif done or ran:
            # An answer worked out from a tool's result goes stale like any other. Some templates need a reply here.
            ending = phrases.omitted
        else:
            continue
        found.messages += (
            # The user's own words may have been withdrawn since, and many templates need roles to alternate.
            {"role": "user", "content": Template(phrases.acted).substitute(turn=turn)},
            *done,
            {"role": "assistant", "content": paragraphs(*ran, ending)},
        )
    return found


def shortened(messages: list[Message], excess: int, phrases: Phrases) -> list[Message]:
    """With the oldest long results cut down, and marked so, until `excess` tokens are saved."""
    kept = []
    for message in messages:
        if excess > 0 and message["role"] != "assistant" and len(text := text_of(message)) > 2 * _SHORT_RESULT:
            short = without_native(message) | {"content": f"{clip(text, _SHORT_RESULT)} {phrases.shortened}"}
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


def _providers_calls(reply: tuple[Message, ...]) -> list[str]:
    lines = []
    for call in (call for message in reply for call in ran_by_provider(message)):
        given, output = (clip(call[part], _PROVIDERS_CALL) for part in ("input", "output"))
        lines.append(f"[{call['name']}({given}) → {output}]" if output else f"[{call['name']}({given})]")
    return lines
