"""Whether a turn waits for the analyst. It does only if the reading could block or restart it."""

from givens.core.gate.decision import Situation, cause_for_restart
from givens.core.gate.policy import Policy
from givens.core.ledger.state import Ledger

_TURNS_AFTER_A_GUESS = 3
"""These wait, since they may knock it over. If it falls later, the restart comes one turn after."""


def must_wait(ledger: Ledger, policy: Policy, situation: Situation) -> bool:
    if situation.tool_loop or not ledger.unread:
        return False
    asked_for = policy.always_wait or policy.routing.revisions is not None or ledger.turn.command == "ledger"
    return (
        asked_for
        or situation.may_lack_reference
        or _could_block(ledger, policy, situation)
        or _could_restart(ledger, policy, situation)
    )


def could_find_a_prerequisite(policy: Policy, situation: Situation) -> bool:
    return policy.gate in ("normal", "strict") and not (
        situation.proceed or situation.has_tools or situation.needs_data
    )


def _could_block(ledger: Ledger, policy: Policy, situation: Situation) -> bool:
    if policy.gate == "off" or situation.proceed:
        return False
    goal, prerequisites = ledger.goals[ledger.goal], ledger.prerequisites()
    opening = goal.shape is None and not goal.attempted
    if could_find_a_prerequisite(policy, situation) and not goal.yielded and (opening or prerequisites):
        return True
    # The turn may confirm a value that the tool gate has asked about, or has to find confirmed.
    if situation.has_tools and ("strict" in policy.tools.values() or _after_a_held_call(ledger)):
        return True
    # An answer that no longer fits opens a field again.
    return any(item.declared for item in prerequisites) or bool(ledger.fields())


def _after_a_held_call(ledger: Ledger) -> bool:
    return any(ledger.path[node].by_proxy for node in ledger.nodes_since(ledger.turn.number - 1))


def _could_restart(ledger: Ledger, policy: Policy, situation: Situation) -> bool:
    if cause_for_restart(ledger, policy, situation, gate_holds=False)[0] != "none":
        return True
    goal = ledger.goals[ledger.goal]
    # Until its opening is read, a goal that has been answered could still turn out to be a problem.
    undecided = goal.attempted and not (goal.shape or goal.fixed_shape or policy.shape)
    since = ledger.turn.number - _TURNS_AFTER_A_GUESS
    guessed = any(item.status == "assumption" and item.source.turn >= since for item in ledger.raised())
    is_problem = ledger.shape(policy.shape) == "problem"
    return policy.restarts and (undecided or guessed or is_problem or bool(policy.restart_at_once))
