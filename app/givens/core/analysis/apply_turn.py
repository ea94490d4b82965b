"""Check the analyst's reading of a turn, and enter what holds up.

The analyst can only sort and link the user's own segments. It has no way to write a confirmed item or to drop one, and
material can neither confirm nor withdraw anything. Whatever fails a check is left out, and the rest still counts.
"""

from givens.core.analysis.corrections import correct, reinstate
from givens.core.analysis.fragments import link
from givens.core.analysis.proposals import Proposal
from givens.core.gate.decision import MAX_QUESTIONS
from givens.core.ledger import lifecycle
from givens.core.ledger.events import Added, Caused, Changed, GoalSet, TurnRead
from givens.core.ledger.ids import goal_id
from givens.core.ledger.items import Item, Kind
from givens.core.ledger.session import Session
from givens.core.text.matching import clip

MAX_QUESTION_LENGTH = 240


def apply_turn(session: Session, proposal: Proposal) -> None:
    ledger = session.ledger
    segments = [item for item in ledger.unread if ledger.items[item].live]
    earlier = set(ledger.items) - set(segments)
    kinds = {label.segment: label.kind for label in reversed(proposal.labels)}

    latest = [ledger.items[item] for item in segments if ledger.items[item].source.turn == ledger.turn.number]
    sorts = {item.kind if item.fenced else kinds.get(item.id) for item in latest}
    stands_alone = _set_goal(session, proposal, segments, only_material=sorts - {"remark", "goal"} == {"material"})
    for segment in segments:
        _sort(session, ledger.items[segment], kinds.get(segment), stands_alone=stands_alone)
    # Only the user's own prose carries authority.
    speaking = {item for item in segments if ledger.items[item].kind not in ("material", "unsorted")}

    withdrawn = _withdraw(session, proposal, speaking)
    answered = link(session, proposal, speaking)
    _update_questions(session, proposal, segments, earlier)
    _note_causes(session, segments, withdrawn)

    said = [ledger.items[item] for item in segments]
    wants = proposal.wants if speaking else "answer"
    contributed = answered or bool(withdrawn) or any(item.kind not in ("remark", "goal") for item in said)
    known = (*ledger.drafts, *ledger.goals, *(item.id for item in ledger.items.values() if item.kind == "material"))
    picked = (pick.reply for pick in proposal.picks)
    refers_to = [target for target in dict.fromkeys((*proposal.refers_to, *picked)) if target in known]
    revision = any(item.kind == "revision" for item in said)
    if revision and not any(target in ledger.drafts for target in refers_to) and (last := ledger.last_reply()):
        refers_to.append(last.id)
    session.record(TurnRead(wants, tuple(refers_to), proposal.unclear, contributed, revision, proposal.language))


def _set_goal(session: Session, proposal: Proposal, segments: list[str], *, only_material: bool) -> bool:
    """Returns whether the turn is the next piece in a series."""
    ledger = session.ledger
    # One more passage for a series is its next piece, even if the analyst files it under the series' own goal.
    named = ledger.goals.get(ledger.goal if proposal.goal == "same" else proposal.goal)
    root = (named.series or named.id) if named else None
    if only_material and named and named.attempted and any(goal.series == root for goal in ledger.goals.values()):
        session.record(GoalSet(goal_id(len(ledger.goals) + 1), root))
        return True
    if proposal.goal in ledger.goals:
        if proposal.goal != ledger.goal:
            session.record(GoalSet(proposal.goal))
        return False
    begun = any(
        item.source.role == "user" and (item.id not in segments or item.source.turn < ledger.turn.number)
        for item in ledger.items.values()
        if item.goal == ledger.goal
    )
    if proposal.goal not in ("new", "next") or not begun:
        return False
    series = (ledger.goals[ledger.goal].series or ledger.goal) if proposal.goal == "next" else None
    session.record(GoalSet(goal_id(len(ledger.goals) + 1), series))
    return series is not None


def _sort(session: Session, item: Item, label: Kind | None, *, stands_alone: bool) -> None:
    # In a batch of turns, a change of goal is taken to come with the last.
    latest = item.source.turn == session.ledger.turn.number
    kind = item.kind if item.fenced or label is None else label
    if stands_alone and latest and kind != "standing":
        kind = "material"
    goal = None if kind == "standing" else session.ledger.goal if latest else item.goal
    changed = lifecycle.labelled(item, kind, goal)
    if changed != item:
        session.record(Changed(changed))


def _withdraw(session: Session, proposal: Proposal, speaking: set[str]) -> list[Item]:
    items = session.ledger.items
    withdrawn: list[Item] = []
    for correction in proposal.corrections:
        target = items.get(correction.item)
        # Two corrections of one sentence: the second applies to what the first left.
        while target and target.removed and any(item.id == target.id for item in withdrawn):
            target = items.get(target.replaced_by or "")
        if target and correction.segment in speaking and items[correction.segment].status == "confirmed":
            withdrawn += correct(session, items[correction.segment], target, correction.old, correction.new)
    for wish in proposal.reinstates:
        target = items.get(wish.target)
        meant = wish.segment in speaking and items[wish.segment].status == "confirmed"
        if target and meant and target.id not in (item.id for item in withdrawn):
            withdrawn += reinstate(session, items[wish.segment], target)
    return withdrawn


def _update_questions(session: Session, proposal: Proposal, segments: list[str], earlier: set[str]) -> None:
    ledger = session.ledger
    found = {item.id: item for item in ledger.current() if item.source.role == "analyst" and item.id in earlier}
    goal = ledger.goals[ledger.goal]
    questions = {clip(" ".join(m.question.split()), MAX_QUESTION_LENGTH): m for m in proposal.missing[:MAX_QUESTIONS]}
    for question, missing in questions.items():
        same = found.get(missing.item or "") or next((item for item in found.values() if item.text == question), None)
        if same:
            del found[same.id]
            if question and question != same.text:
                session.record(Changed(lifecycle.reworded(same, question)))
        elif question and not goal.attempted and not goal.yielded and missing.item not in ledger.items:
            item = lifecycle.prerequisite(session.next_seq, ledger.turn.number, "analyst", question, goal.id)
            session.record(Added(item))
    if segments:
        for settled in found.values():
            session.record(Changed(lifecycle.met(settled, segments[-1])))


def _note_causes(session: Session, segments: list[str], withdrawn: list[Item]) -> None:
    ledger = session.ledger
    # A user who corrects themselves within one message has misled nobody yet, and a declined offer misleads nobody.
    misleading = [
        item.id
        for item in withdrawn
        if item.kind != "offer" and (item.source.turn < ledger.turn.number or item.source.role != "user")
    ]
    if misleading:
        session.record(Caused("conflict", tuple(misleading)))
    attempts = [draft.node for draft in ledger.replies() if draft.goal == ledger.goal and draft.kind != "talk"]
    late = [
        item.id
        for item in map(ledger.items.__getitem__, segments)
        if item.live and item.goal == ledger.goal and attempts and attempts[0] < item.seq
        if item.kind in ("condition", "material", "goal") and not item.depends_on
    ]
    if late:
        session.record(Caused("new_condition", tuple(late)))
