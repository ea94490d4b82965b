"""The events with which a request ends in its session's log."""

from collections.abc import Sequence

from givens.core.chat.history import History, reply_step
from givens.core.chat.messages import (
    Message,
    calls_of,
    is_system,
    ran_by_provider,
    spoken_text,
)
from givens.core.ledger.events import Decision, Failed, Replied
from givens.service.turn.plan import Decided, Forward, Hold, Reply
from givens.service.turn.situation import tool_tokens

_LEAST_TO_CALIBRATE = 200
"""In tokens. In a shorter prompt, the chat template counts for too much."""
_MOST_SCALE = 6


def events_of(plan: Decided, reply: Reply, decision: Decision) -> Sequence[Replied | Failed]:
    place, history, held = plan.place, plan.place.history, isinstance(plan, Hold)
    shadow, degraded = plan.mode == "shadow", bool(plan.degraded)
    # What was said to the model in a call that the client never sees the end of is not part of the view.
    prompt = plan.prompt if isinstance(plan, Forward) and not (shadow or held) else None
    choices = [choice for choice in reply.choices if reply.complete or spoken_text(choice) or calls_of(choice)]
    prefill = tuple(message for message in history.prefill if not is_system(message))
    scale = token_scale(plan, reply)
    replies = [
        Replied(
            place.node,
            digests_of(history, choice),
            (*prefill, choice),
            place.as_of,
            decision,
            reply.complete,
            view=prompt.view if prompt and reply.complete else None,
            addition=prompt.addition if prompt and (reply.complete or not prompt.view) else None,
            held=held,
            shadow=shadow,
            aside=index > 0,
            degraded=degraded,
            token_scale=scale if abs(scale - place.ledger.token_scale) > 0.1 else None,
        )
        for index, choice in enumerate(choices)
    ]
    return replies or [Failed(place.node, degraded)]


def digests_of(history: History, choice: Message) -> tuple[str, ...]:
    """Clients send a prefilled reply back whole, or only the part that the model wrote."""
    starts = (history.prefill, ()) if history.prefill else ((),)
    return tuple(dict.fromkeys(reply_step([*start, choice]).digest for start in starts))


def token_scale(plan: Decided, reply: Reply) -> float:
    """A table of numbers has several times the tokens that its length suggests, and only the provider can tell."""
    changed = plan.prompt.tokens if isinstance(plan, Forward) and plan.mode != "shadow" else None
    if not reply.prompt_tokens or any(map(ran_by_provider, reply.choices)):
        return plan.place.ledger.token_scale
    estimate = (changed or plan.place.history.tokens) + tool_tokens(plan.request)
    scale = reply.prompt_tokens / estimate if estimate >= _LEAST_TO_CALIBRATE else plan.place.ledger.token_scale
    return round(min(max(1, scale), _MOST_SCALE), 2)
