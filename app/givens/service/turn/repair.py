"""A second try at a reply that has failed a check, or whose tool calls the gate would hold.

It costs one call at most, and never ends in an error: whatever goes wrong, the first try stands.
"""

import asyncio
from dataclasses import dataclass, replace

from givens.core.chat.messages import (
    Message,
    calls_of,
    ran_by_provider,
    spoken_text,
    text_of,
    tokens_in,
    without_native,
)
from givens.core.gate.conditions import can_be_met, judge_reply
from givens.core.gate.tools import is_run_by_client
from givens.core.prompt import second_try
from givens.service.errors import RefusedError
from givens.service.log import log
from givens.service.records import Repair, Usage
from givens.service.turn.model import Answer, Model
from givens.service.turn.plan import Forward, Hold, Reply
from givens.service.turn.review import Reviewer, result_of

_PATIENCE = 3
"""The second try may take this many times as long as the first, or as long as the analyst may."""


@dataclass(frozen=True, slots=True)
class SecondTry:
    note: list[Message]
    answer: Answer | None = None
    """None if no response came."""
    plan: Forward | None = None
    """As its review left it. None if it cannot be delivered."""
    text: str = ""
    """What follows the part of the first try that was released."""
    whole: Message | None = None
    """The reply as the client would have it."""


def allows_repair(plan: Forward, model: Model) -> bool:
    return plan.request.policy.repair != "off" and not plan.place.history.prefill and model.can_try_again


def is_worth_repair(reviewed: Forward, first: Reply, released: str = "") -> bool:
    """`reviewed` is the plan as the first try's review left it."""
    if first.stopped or len(first.choices) != 1 or ran_by_provider(first.choices[0]):
        return False
    if isinstance(reviewed, Hold):
        # Only the user can meet a prerequisite.
        return all(doubt.fault != "prerequisite" for doubt in reviewed.doubts)
    unmet = [each.condition for each in reviewed.judged if each.result == "unmet"]
    mendable = any(each.result != "unmet" for each in judge_reply(unmet, released, whole=False))
    return mendable and can_be_met([each.condition for each in reviewed.judged])


async def try_again(
    model: Model, reviewer: Reviewer, reviewed: Forward, first: Message, released: str, first_seconds: float
) -> SecondTry:
    plan, note = reviewed.unheld() if isinstance(reviewed, Hold) else reviewed, _note(reviewed, first, released)
    # What a provider's own tool does could not be taken back.
    tools = bool(calls_of(first)) or all(map(is_run_by_client, plan.request.chat.tools))
    try:
        async with asyncio.timeout(max(reviewer.timeout, _PATIENCE * first_seconds)):
            answer = await model.ask_again(plan, note, tools=tools)
        reply = answer.reply
        if not _is_usable(reply, needs_call=bool(calls_of(first)) and not _may_ask(reviewed)):
            return SecondTry(note, answer)
        [said] = reply.choices
        text = second_try.going_on(released, spoken_text(said), text_of(first))
        whole = said | {"content": released + text or None}
        return SecondTry(note, answer, await reviewer.review(plan, replace(reply, choices=[whole])), text, whole)
    except (RefusedError, TimeoutError) as error:
        log.warning("repair_failed", cause=getattr(error, "code", "timeout"))
    except Exception:
        log.exception("repair_failed")
    return SecondTry(note)


def settle(reviewed: Forward, first: Message, second: SecondTry) -> Forward:
    """The plan for the try that fails fewer checks, or for the first on a tie. Its `repair` says which."""
    plan, better = reviewed, second.plan is not None and failures(second.plan) < failures(reviewed)
    if better and second.plan and not isinstance(second.plan, Hold):
        plan = second.plan
    elif better and isinstance(second.plan, Hold) and isinstance(reviewed, Hold):
        plan = replace(second.plan, judged=reviewed.judged)
    repair = Repair(
        delivered=plan is second.plan and not isinstance(plan, Hold),
        unmet=tuple(result_of(each) for each in reviewed.judged if each.result == "unmet"),
        held=tuple(doubt.key for doubt in reviewed.doubts) if isinstance(reviewed, Hold) else (),
        first=without_native(first),
        note=[without_native(message) for message in second.note[1:]],
        second=second.whole and without_native(second.whole),
        usage=_usage(reviewed, second),
    )
    return replace(plan, repair=repair)


def failures(plan: Forward) -> int:
    unmet = sum(len(each.failures) or 1 for each in plan.judged if each.result == "unmet")
    return unmet + (len(plan.doubts) if isinstance(plan, Hold) else 0)


def _is_usable(reply: Reply, *, needs_call: bool) -> bool:
    if not reply.complete or reply.stopped or len(reply.choices) != 1 or ran_by_provider(said := reply.choices[0]):
        return False
    return bool(calls_of(said) or (spoken_text(said) and not needs_call))


def _may_ask(reviewed: Forward) -> bool:
    """Words may take the place of a call only if that was held, and the client can take prose."""
    return isinstance(reviewed, Hold) and not reviewed.request.chat.needs_data


def _usage(plan: Forward, second: SecondTry) -> Usage:
    """Estimated, where the provider reported none."""
    if not (second.answer and (reply := second.answer.reply).choices):
        return Usage()
    prompt = reply.prompt_tokens or (plan.prompt.tokens or plan.place.history.tokens) + tokens_in(second.note)
    return Usage(1, prompt, reply.cached_tokens or 0, reply.completion_tokens or tokens_in(reply.choices))


def _note(reviewed: Forward, first: Message, released: str) -> list[Message]:
    unmet = (each for each in reviewed.judged if each.result == "unmet")
    faults = [second_try.fault_of_reply(each.condition.words, each.failures, each.quote) for each in unmet]
    held: dict[str, list[str]] = {}
    for doubt in reviewed.doubts if isinstance(reviewed, Hold) else ():
        held.setdefault(doubt.call, []).append(second_try.fault_of_argument(doubt.fault, doubt.argument, doubt.value))
    return second_try.second_try(first, faults, held, released)
