"""The decision table. `decide` reads from top to bottom, and the first rule that applies wins.

It is a pure function of the ledger, the policy and a few facts about the request. The gate has two kinds of
prerequisite. A declared one holds until it is met or waived. A found one is only the analyst's opinion, so it gives way
easily: a gate that nags gets switched off.
"""

from dataclasses import dataclass

from givens.core.gate.policy import ModelOverride, Policy
from givens.core.gate.triggers import TRIGGERS
from givens.core.ledger.events import Decision, Reason
from givens.core.ledger.items import Item
from givens.core.ledger.state import Ledger, Progress

MAX_QUESTIONS = 3


@dataclass(frozen=True, slots=True)
class Situation:
    shadow: bool = False
    tool_loop: bool = False
    proceed: bool = False
    """The app waived the gate for this turn."""
    has_tools: bool = False
    needs_data: bool = False
    """The client cannot take prose for a reply."""
    overflows: bool = False
    """The view is too large for the model's window."""
    lost: tuple[str, ...] = ()
    """Current items that the view lacks, because the client trimmed them or a brief left their goal out."""


def decide(ledger: Ledger, policy: Policy, situation: Situation) -> Decision:
    progress = ledger.shadow_progress if situation.shadow else ledger.progress
    if situation.tool_loop:
        return Decision("pass", "tool_loop")
    if _wants_recap(ledger) and not situation.needs_data:
        return Decision("recap", "requested")

    holding, released = _gate(ledger, policy, situation, progress)
    if holding and (ledger.turn.reading.wants not in ("talk", "recall") or policy.gate == "strict"):
        return Decision("block", "prerequisites", _ids(holding[:MAX_QUESTIONS]))

    reason, items = _cause_for_restart(ledger, policy, situation, progress, holding)
    assume = _told_to_proceed(ledger, situation) and bool(ledger.prerequisites())
    waived = situation.proceed or (ledger.turn.command == "proceed" and policy.gate != "strict")
    return Decision("pass" if reason == "none" else "restart", reason, items, _ids(released), assume, waived)


def model_override(ledger: Ledger, policy: Policy, decision: Decision) -> ModelOverride | None:
    """Where a turn goes instead of the model that the client asked for. It holds for the turn's tool loop too."""
    routing = policy.routing
    if routing.revisions and ledger.revisions_in_a_row >= routing.after_revisions:
        return routing.revisions
    in_restarted_turn = decision.reason == "tool_loop" and ledger.view and ledger.view.node == ledger.turn.node
    return routing.restart if decision.action == "restart" or in_restarted_turn else None


def _wants_recap(ledger: Ledger) -> bool:
    return ledger.turn.command == "ledger" or (ledger.turn.reading.wants == "recap" and ledger.turn.number > 1)


def _told_to_proceed(ledger: Ledger, situation: Situation) -> bool:
    return situation.proceed or ledger.turn.command == "proceed" or ledger.turn.reading.wants == "proceed"


def _gate(ledger: Ledger, policy: Policy, situation: Situation, progress: Progress) -> tuple[list[Item], list[Item]]:
    """The prerequisites that hold, and those that give way for good."""
    if policy.gate == "off" or situation.proceed:
        return [], []
    declared = [item for item in ledger.prerequisites() if item.declared]
    found = [item for item in ledger.prerequisites() if not item.declared]
    if ledger.turn.command == "proceed" and policy.gate != "strict":
        declared = []

    only_advice = policy.gate == "declared" or situation.has_tools or situation.needs_data
    if only_advice or ledger.unread or ledger.goals[ledger.goal].yielded:
        return declared, []
    reading = ledger.turn.reading
    ignored = progress.blocks > 0 and not reading.contributed and reading.wants not in ("talk", "recall")
    if _told_to_proceed(ledger, situation) or ignored or progress.blocks >= policy.max_blocks:
        return declared, found
    return declared + found, []


def _cause_for_restart(
    ledger: Ledger, policy: Policy, situation: Situation, progress: Progress, holding: list[Item]
) -> tuple[Reason, tuple[str, ...]]:
    pending = progress.pending
    by_a_person: tuple[Reason, ...] = ("requested", "edit")
    for reason in by_a_person:
        if reason in pending:
            return reason, pending[reason].items
    # With a turn unread, or a reference unclear, a brief might drop just what the user is talking about.
    if not policy.restarts or ledger.unread or (ledger.turn.reading.unclear and not situation.overflows):
        return "none", ()

    if "conflict" in pending and "conflict" in policy.restart_at_once:
        return "conflict", pending["conflict"].items
    if "gate_opened" in pending and not holding and _concerns_this_goal(ledger, pending["gate_opened"].items):
        return "gate_opened", pending["gate_opened"].items
    if "new_condition" in pending and "new_condition" in policy.restart_at_once:
        return "new_condition", pending["new_condition"].items

    if _being_worked_out(ledger):
        for trigger in TRIGGERS:
            if 0 < policy.limit(trigger.name) < progress.count(trigger.name):
                return trigger.name, ()
    if situation.overflows or situation.lost:
        return "tokens", situation.lost
    return "none", ()


def _concerns_this_goal(ledger: Ledger, items: tuple[str, ...]) -> bool:
    return any(ledger.items[item].goal in (ledger.goal, None) for item in items if item in ledger.items)


def _being_worked_out(ledger: Ledger) -> bool:
    """Turns that stand alone gain nothing from a restart, unless a standing instruction is fading into the past."""
    if ledger.turn.reading.wants in ("talk", "recall") or ledger.turn.number < 2:
        return False
    return ledger.goals[ledger.goal].attempted or bool(ledger.standing())


def _ids(items: list[Item]) -> tuple[str, ...]:
    return tuple(item.id for item in items)
