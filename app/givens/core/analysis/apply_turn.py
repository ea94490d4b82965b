"""Check the analyst's reading of a turn, and enter what holds up.

The analyst can only sort and link the user's own segments. It has no way to write a confirmed item or to drop one, and
material can neither confirm nor withdraw anything. Whatever fails a check is left out, and the rest still counts.
"""

from givens.core.analysis import rules, shapes
from givens.core.analysis.backlog import Batch
from givens.core.analysis.corrections import correct_all, reinstate
from givens.core.analysis.fragments import accept_after_all, hand_on, keep_offers, keep_questions, link
from givens.core.analysis.proposals import Proposal
from givens.core.analysis.references import referred_to
from givens.core.gate.decision import MAX_QUESTIONS
from givens.core.gate.policy import Policy
from givens.core.ledger import lifecycle
from givens.core.ledger.events import Added, Caused, Changed, GoalSet, Shaped, TurnRead
from givens.core.ledger.items import Item, Kind, goal_id
from givens.core.ledger.session import Session
from givens.core.text.matching import clip

MAX_QUESTION_LENGTH = 240


def apply_turn(session: Session, batch: Batch, proposal: Proposal, policy: Policy, system: str = "") -> None:
    """The conversation may have gone on since the turn that was read."""
    ledger, turn = session.ledger, batch.turn
    segments = [item for item in batch.segments if item in ledger.unread]
    kinds = {label.segment: label.kind for label in reversed(proposal.labels)}
    if proposal.alone:
        # What needs no reply revises none.
        kinds = {segment: "condition" if kind == "revision" else kind for segment, kind in kinds.items()}

    def latest() -> list[Item]:
        return [ledger.items[item] for item in segments if ledger.items[item].source.turn == turn]

    sorts = {item.kind if item.fenced else kinds.get(item.id) for item in latest()}
    earlier_goal = ledger.goal
    stands_alone = _set_goal(session, proposal, turn, only_material=sorts - {"remark", "goal"} == {"material"})
    for item in map(ledger.items.__getitem__, segments):
        # In a batch of turns, a change of goal is taken to come with the last.
        is_last = item.source.turn == turn
        goal = ledger.goal if is_last else earlier_goal
        _sort(session, item, kinds.get(item.id), goal, stands_alone=stands_alone and is_last)
    # Only the user's own prose carries authority.
    speaking = {item for item in segments if ledger.items[item].kind not in ("material", "unsorted")}
    chatting = proposal.wants == "talk" and all(item.kind == "remark" for item in latest())

    withdrawn = _withdraw(session, proposal, segments, speaking)
    answered = link(session, proposal, speaking, chatting=chatting)
    hand_on(session, withdrawn)
    if ledger.shape(policy.shape) == "problem":
        keep_offers(session, withdrawn)
    for item in map(ledger.items.__getitem__, segments):
        if item.kind == "remark" and item.family and item.live:
            # What corrects something is no mere remark.
            session.record(Changed(lifecycle.labelled(item, "condition", item.goal)))
        if item.live and item.id in speaking and item.id in proposal.bare_corrections:
            session.record(Changed(lifecycle.as_bare_correction(ledger.items[item.id])))
    rules.attach(session, proposal, (item for item in segments if item in speaking))
    _update_questions(session, proposal, segments, turn)
    shapes.note_reading(session, proposal, [ledger.items[item] for item in segments], turn)
    _note_causes(session, segments, withdrawn, turn, policy)
    if proposal.alone and (guesses := [item.id for item in withdrawn if item.kind == "assumption"]):
        session.record(Caused("assumption", tuple(guesses)))

    said = [ledger.items[item] for item in segments]
    revision = any(item.kind == "revision" for item in said)
    last, is_problem = ledger.last_reply(before=turn), ledger.shape(policy.shape) == "problem"
    unsure = (proposal.alone is None and not proposal.refers_to) or any(item.part for item in latest())
    topical = (item.id for item in ledger.prerequisites() if item.requirement and item.requirement.topic)
    reading = TurnRead(
        wants=proposal.wants if speaking else "answer",
        refers_to=referred_to(ledger, proposal, latest(), turn, system),
        unclear=is_problem and unsure and last is not None and last.goal == ledger.goal,
        contributed=answered or bool(withdrawn) or any(item.kind not in ("remark", "goal") for item in said),
        revision=revision,
        language=proposal.language,
        through=turn,
        exempt=tuple(item for item in topical if item in proposal.off_topic),
        binds=rules.binding(ledger, proposal, latest()),
        in_passing=is_problem and all(item.kind == "remark" for item in latest()),
    )
    session.record(reading)


def leave_unsorted(session: Session, batch: Batch) -> None:
    """With a turn that nobody has understood, nothing says that a reply can be done without."""
    session.record(Shaped(session.ledger.goal, "dialogue"))
    session.record(TurnRead(through=batch.turn))


def _set_goal(session: Session, proposal: Proposal, turn: int, *, only_material: bool) -> bool:
    """Returns whether the turn is the next piece in a series."""
    ledger = session.ledger
    # One more passage for a series is its next piece, even if the analyst files it under the series' own goal.
    named = ledger.goals.get(ledger.goal if proposal.goal == "same" else proposal.goal)
    root = (named.series or named.id) if named else None
    if only_material and named and named.attempted and any(goal.series == root for goal in ledger.goals.values()):
        session.record(GoalSet(goal_id(len(ledger.goals) + 1), root, turn))
        return True
    if proposal.goal in ledger.goals:
        if proposal.goal != ledger.goal:
            session.record(GoalSet(proposal.goal, since=turn))
        return False
    if proposal.goal not in ("new", "next"):
        return False
    said = (item for item in reversed(ledger.items.values()) if item.source.role == "user")
    if not any(item.goal == ledger.goal and item.source.turn < turn for item in said):
        return False
    series = (ledger.goals[ledger.goal].series or ledger.goal) if proposal.goal == "next" else None
    session.record(GoalSet(goal_id(len(ledger.goals) + 1), series, turn))
    return series is not None


def _sort(session: Session, item: Item, label: Kind | None, goal: str, *, stands_alone: bool) -> None:
    kind = item.kind if item.fenced or label is None else label
    if stands_alone and kind != "standing":
        kind = "material"
    changed = lifecycle.labelled(item, kind, None if kind == "standing" else goal)
    if changed != item:
        session.record(Changed(changed))


def _withdraw(session: Session, proposal: Proposal, segments: list[str], speaking: set[str]) -> list[Item]:
    items = session.ledger.items
    speakers = [items[item] for item in segments if item in speaking and items[item].status == "confirmed"]
    meaning_it = {item.id for item in speakers}
    proposed = [correction for correction in proposal.corrections if correction.segment in meaning_it]
    withdrawn = correct_all(session, proposed)
    for asked in proposal.reinstates:
        target = items.get(asked.target)
        meant = asked.segment in meaning_it and items[asked.segment].live
        if not (target and meant) or target.id in (item.id for item in withdrawn):
            continue
        if (target.kind, target.status, target.source.role) == ("offer", "withdrawn", "assistant"):
            accept_after_all(session, items[asked.segment], target)
        else:
            withdrawn += reinstate(session, items[asked.segment], target)
    return withdrawn


def _update_questions(session: Session, proposal: Proposal, segments: list[str], turn: int) -> None:
    ledger = session.ledger
    found = {item.id: item for item in ledger.raised() if item.source.role == "analyst"}
    goal = ledger.goals[ledger.goal]
    # Once the turn has been answered, it is too late to ask.
    in_time = session.head == ledger.turn.node and turn == ledger.turn.number and not (goal.attempted or goal.yielded)
    questions = {clip(" ".join(m.question.split()), MAX_QUESTION_LENGTH): m for m in proposal.missing[:MAX_QUESTIONS]}
    for question, missing in questions.items():
        same = found.get(missing.item or "") or next((item for item in found.values() if item.text == question), None)
        if same:
            del found[same.id]
            if question and question != same.text:
                session.record(Changed(lifecycle.reworded(same, question)))
        elif question and in_time and missing.item not in ledger.items:
            item = lifecycle.prerequisite(session.next_seq, turn, "analyst", question, goal.id)
            session.record(Added(item))
    if segments:
        if not proposal.alone:
            keep_questions(session, list(found.values()), segments)
        for settled in found.values():
            session.record(Changed(lifecycle.met(settled, segments[-1])))


def _note_causes(session: Session, segments: list[str], withdrawn: list[Item], turn: int, policy: Policy) -> None:
    ledger = session.ledger
    # A user who corrects themselves within one message has misled nobody yet, and a declined offer misleads nobody.
    misleading = [
        item.id
        for item in withdrawn
        if item.kind != "offer" and (item.source.turn < turn or item.source.role != "user")
    ]
    if misleading:
        session.record(Caused("conflict", tuple(misleading)))
    if "new_condition" not in policy.at_once(ledger.shape(policy.shape)) and ledger.shape(policy.shape) != "problem":
        return
    attempts = ledger.attempts(ledger.goal)
    late = [
        item.id
        for item in map(ledger.items.__getitem__, segments)
        if item.live and item.goal == ledger.goal and attempts and attempts[0].node < item.seq
        if item.kind in ("condition", "material", "goal", "assent") and not (item.depends_on or item.part)
    ]
    if late:
        session.record(Caused("new_condition", tuple(late)))
