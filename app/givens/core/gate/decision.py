"""The decision table. `decide` reads from top to bottom, and the first rule that applies wins.

It is a pure function of the ledger, the policy and a few facts about the request. It takes the lightest step that the
goal's shape allows: a problem is restarted, and a draft or a dialogue keeps its history.

The gate has two kinds of prerequisite. A declared one holds until it is met or waived. A found one is only the
analyst's opinion, so it gives way easily: a gate that nags gets switched off.
"""

from dataclasses import dataclass, replace

from givens.core.gate.policy import ModelOverride, Policy
from givens.core.gate.reminders import at_risk
from givens.core.gate.triggers import TRIGGERS
from givens.core.ledger.events import Decision, Pending, Reason
from givens.core.ledger.items import Item, Shape
from givens.core.ledger.state import Ledger, Progress

MAX_QUESTIONS = 3
_BY_A_PERSON: tuple[Reason, ...] = ("requested", "edit")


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
    """What this turn needs, and the view lacks: a problem that the client trimmed, or a goal that did not fit."""
    out_of_sight: tuple[str, ...] = ()
    """Standing instructions and a person's edits that the client has trimmed away."""
    may_lack_reference: bool = False
    """The turn may point at something that a brief left out."""
    trimmed: bool = False
    """The client no longer sends all of the history."""


def decide(ledger: Ledger, policy: Policy, situation: Situation) -> Decision:
    shape = ledger.shape(policy.shape)
    return replace(_decide(ledger, policy, situation, shape), shape=shape)


def _decide(ledger: Ledger, policy: Policy, situation: Situation, shape: Shape) -> Decision:
    progress = _progress(ledger, situation)
    if situation.tool_loop:
        return Decision("pass", "tool_loop")
    if _wants_recap(ledger) and not situation.needs_data:
        return Decision("recap", "requested")

    holding, released = _gate(ledger, policy, situation, progress)
    if holding and (ledger.turn.reading.wants not in ("talk", "recall") or policy.gate == "strict"):
        return Decision("block", "prerequisites", _ids(holding[:MAX_QUESTIONS]))

    assume = _told_to_proceed(ledger, situation) and bool(ledger.prerequisites())
    waived = situation.proceed or (ledger.turn.command == "proceed" and policy.gate != "strict")
    reason, items = cause_for_restart(ledger, policy, situation, gate_holds=bool(holding))
    # With a turn unread, or a reference unclear, a brief might drop just what the user is talking about.
    in_doubt = bool(ledger.unread) or (ledger.turn.reading.unclear and not situation.overflows)
    if reason in _BY_A_PERSON or (reason != "none" and not in_doubt):
        return Decision("restart", reason, items, _ids(released), assume, waived)

    # A restart or a reminder that is only put off keeps its cause.
    settled = _settled(policy, progress, gate_holds=bool(holding)) if reason == "none" else ()
    items = at_risk(ledger, progress, settled, situation.out_of_sight) if policy.reminders else ()
    if assume and policy.reminders and ledger.turn.command == "proceed":
        # The command means nothing to the model, and with no restart there is no brief to say what it asks for.
        items += _ids(ledger.prerequisites()[:MAX_QUESTIONS])
    return Decision("pass", "reminder" if items else "none", items, _ids(released), assume, waived, settled=settled)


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
    if policy.gate == "off":
        return [], []
    prerequisites = ledger.prerequisites()
    declared = [item for item in prerequisites if item.declared and item.id not in ledger.turn.reading.exempt]
    found = [item for item in prerequisites if not item.declared]
    if situation.proceed:
        return [], found
    if ledger.turn.command == "proceed" and policy.gate != "strict":
        declared = []

    only_advice = policy.gate == "declared" or situation.has_tools or situation.needs_data
    if only_advice or ledger.unread or ledger.goals[ledger.goal].yielded:
        return declared, []
    reading = ledger.turn.reading
    ignored = progress.blocks > 0 and not reading.contributed and reading.wants not in ("talk", "recall")
    if (
        _told_to_proceed(ledger, situation)
        or ignored
        or _times_asked(ledger, progress) >= policy.blocks_in_a_row(ledger.shape(policy.shape))
    ):
        return declared, found
    return declared + found, []


def _times_asked(ledger: Ledger, progress: Progress) -> int:
    """A question from an earlier turn counts even if the user saw another reply, such as the model's own question."""
    found = (item for item in ledger.blocking() if not item.declared and item.goal == ledger.goal)
    return max(progress.blocks, any(item.source.turn < ledger.turn.number for item in found))


def cause_for_restart(
    ledger: Ledger, policy: Policy, situation: Situation, *, gate_holds: bool
) -> tuple[Reason, tuple[str, ...]]:
    progress, shape = _progress(ledger, situation), ledger.shape(policy.shape)
    pending = {reason: cause.items for reason, cause in progress.pending.items()}
    for reason in _BY_A_PERSON:
        if reason in pending:
            return reason, pending[reason]
    if not policy.restarts:
        return "none", ()

    pending = {reason: items for reason, items in pending.items() if _concerns_this_goal(ledger, items)}
    at_once, broken = policy.at_once(shape), pending.get("breach", ())
    if "conflict" in at_once and (conflicts := (*pending.get("conflict", ()), *broken)):
        return "conflict", conflicts
    if shape == "draft" and (again := tuple(item for item in broken if item in progress.reminded)):
        return "conflict", again
    if "assumption" in pending:
        return "conflict", pending["assumption"]
    # The question about a held call is a reply like any other.
    asked = any(ledger.items[item].source.role != "proxy" for item in pending.get("gate_opened", ()))
    if asked and not gate_holds and (shape == "problem" or not ledger.goals[ledger.goal].attempted):
        return "gate_opened", pending["gate_opened"]
    if "new_condition" in pending and "new_condition" in at_once:
        return "new_condition", pending["new_condition"]

    # A client that trims a draft's history keeps it short already, and a brief would only bring old requests back.
    counts = shape == "problem" or (shape == "draft" and not situation.trimmed)
    if counts and _being_worked_out(ledger) and (passed := _past_their_limits(policy, progress)):
        return passed[0], ()
    if situation.overflows or situation.lost:
        return "tokens", situation.lost
    return "none", ()


def _settled(policy: Policy, progress: Progress, *, gate_holds: bool) -> tuple[Pending, ...]:
    """With no restart due, a pass deals with everything that has built up. A count below its limit goes on."""
    causes = (reason for reason in progress.pending if not (reason == "gate_opened" and gate_holds))
    return (*causes, *_past_their_limits(policy, progress))


def _past_their_limits(policy: Policy, progress: Progress) -> list[Reason]:
    return [trigger.name for trigger in TRIGGERS if 0 < policy.limit(trigger.name) < progress.count(trigger.name)]


def _progress(ledger: Ledger, situation: Situation) -> Progress:
    return ledger.shadow_progress if situation.shadow else ledger.progress


def _concerns_this_goal(ledger: Ledger, items: tuple[str, ...]) -> bool:
    return any(ledger.items[item].goal in (ledger.goal, None) for item in items if item in ledger.items)


def _being_worked_out(ledger: Ledger) -> bool:
    """Turns that stand alone gain nothing from a restart."""
    if ledger.turn.reading.wants in ("talk", "recall") or ledger.turn.number < 2:
        return False
    return ledger.goals[ledger.goal].attempted


def _ids(items: list[Item]) -> tuple[str, ...]:
    return tuple(item.id for item in items)
