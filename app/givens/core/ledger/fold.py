"""What each event does to the ledger."""

from dataclasses import replace
from typing import assert_never

from givens.core.chat.messages import attachments_of, calls_of, ran_by_provider, spoken_text, tokens_in
from givens.core.ledger import edits, events, lifecycle
from givens.core.ledger.items import SHAPES, Goal, Work, WorkKind, reply_id
from givens.core.ledger.staleness import depends, invalidate, supersede, withdraw
from givens.core.ledger.state import Ledger, Said, Turn


def apply(ledger: Ledger, entry: events.Entry) -> None:
    match event := entry.event:
        case events.Heard():
            _hear(ledger, entry.seq, event)
        case events.Replied():
            _reply(ledger, entry.seq, event)
        case events.Added(item=item):
            ledger.items[item.id] = item
            if item.source.role == "user" and item.seq == item.place:
                ledger.unread.append(item.id)
        case events.Changed(item=item):
            ledger.items[item.id] = item
        case events.Withdrawn():
            withdraw(ledger, ledger.items[event.item], event.cause, event.replaced_by, event.removed, event.at)
        case events.GoalSet():
            _set_goal(ledger, event)
        case events.Shaped():
            goal = ledger.goals[event.goal]
            # A shape never moves back towards `problem`.
            ledger.goals[goal.id] = replace(goal, shape=max(goal.shape or event.shape, event.shape, key=SHAPES.index))
        case events.Caused():
            _cause(ledger, entry.seq, event)
        case events.TurnRead():
            _read_turn(ledger, event)
        case events.ReplyRead():
            _read_reply(ledger, event)
        case events.Broke():
            _break(ledger, entry.seq, event)
        case events.Inserted(item=item):
            edits.insert(ledger, item)
        case events.Edited():
            edits.edit(ledger, event, entry.seq)
        case events.RestartAsked():
            ledger.add_cause("requested", entry.seq)
        case events.ShapeFixed():
            edits.fix_shape(ledger, event)
        case events.ClockSet():
            ledger.clock = event
        case events.Returned() | events.Failed():
            pass
        case _:
            assert_never(event)


def _hear(ledger: Ledger, node: int, event: events.Heard) -> None:
    if event.tool_loop:
        ledger.turn = replace(ledger.turn, used_tools=True, waived=ledger.turn.waived or event.command == "proceed")
    else:
        ledger.turn = Turn(ledger.turn.number + 1, node, event.command)
    if event.command == "restart":
        ledger.add_cause("requested", node)
    number, looping = ledger.turn.number, event.tool_loop
    ledger.path[node] = Said(number, False, event.messages, goal=ledger.goal, tool_loop=looping, acted=looping)
    ledger.count("turns", int(not event.tool_loop))
    _count_tokens(ledger, event)


def _count_tokens(ledger: Ledger, event: events.Heard | events.Replied) -> None:
    tokens = tokens_in(event.messages)
    ledger.tokens += tokens
    ledger.count("tokens", int(tokens * ledger.token_scale))


def _reply(ledger: Ledger, node: int, event: events.Replied) -> None:
    decision = event.decision
    if decision:
        ledger.assumptions_withdrawn = 0
    if decision and event.complete:
        _carry_out(ledger, event, decision)
    if event.addition and event.parent is not None:
        ledger.path[event.parent] = replace(ledger.path[event.parent], addition=event.addition)
        ledger.amended = True
    by_proxy = event.held or (decision is not None and not event.shadow and decision.action in ("block", "recap"))
    acted, beyond_text = any(map(ran_by_provider, event.messages)), any(map(attachments_of, event.messages))
    ledger.path[node] = Said(
        ledger.turn.number,
        True,
        event.messages,
        goal=ledger.goal,
        by_proxy=by_proxy,
        acted=acted,
        beyond_text=beyond_text,
    )
    if acted:
        ledger.turn = replace(ledger.turn, used_tools=True)
    if event.token_scale:
        counted = ledger.shadow_progress.count("tokens") if event.shadow else ledger.progress.count("tokens")
        ledger.count("tokens", int(counted * (event.token_scale / ledger.token_scale - 1)))
        ledger.token_scale = event.token_scale
    _count_tokens(ledger, event)

    text = "".join(spoken_text(message) for message in event.messages)
    if text and not by_proxy and not any(calls_of(message) for message in event.messages):
        _add_reply(ledger, node, text, event.as_of)
    elif beyond_text:
        ledger.goals[ledger.goal] = replace(ledger.goals[ledger.goal], attempted=True)


def _carry_out(ledger: Ledger, event: events.Replied, decision: events.Decision) -> None:
    questions = tuple(ledger.items[item].text for item in decision.items if item in ledger.items)
    ledger.advance(lambda so_far: so_far.after(decision, event.as_of, questions), shadow_only=event.shadow)
    if not event.shadow:
        ledger.view = event.view or ledger.view
        ledger.turn = replace(ledger.turn, waived=True) if decision.waived else ledger.turn
    # In shadow mode too, or it would count blocks that enforce mode never makes.
    for released in decision.released:
        if (item := ledger.items.get(released)) and not item.declared:
            ledger.items[released] = lifecycle.released(item)
            ledger.goals[ledger.goal] = replace(ledger.goals[ledger.goal], yielded=True)


def _add_reply(ledger: Ledger, node: int, text: str, as_of: int) -> None:
    if ledger.turn.number == 0:
        # An app's greeting answers nothing, so the user's first turn is no late addition to it.
        ledger.works[reply_id(node)] = Work(reply_id(node), "talk", text, ledger.goal, 0, node, as_of, read=True)
        return
    # Until the analyst says otherwise, a reply after tool calls is a report, and any other can go stale.
    kind: WorkKind = "report" if ledger.turn.used_tools else "attempt"
    edit = ledger.shadow_progress.pending.get("edit")
    overtaken = kind == "attempt" and edit is not None and edit.seq > as_of
    work = Work(reply_id(node), kind, text, ledger.goal, ledger.turn.number, node, as_of, stale=overtaken)
    ledger.works[work.id] = work
    ledger.goals[ledger.goal] = replace(ledger.goals[ledger.goal], attempted=True)


def _set_goal(ledger: Ledger, event: events.GoalSet) -> None:
    """A turn that is read late has been answered already, and its reply moves to the goal with it."""
    left = ledger.goal
    ledger.goals.setdefault(event.goal, Goal(event.goal, after=left, series=event.series))
    ledger.goal = event.goal
    ledger.advance(lambda so_far: replace(so_far, blocks=0, asked=(), counts=so_far.counts | {"revisions": 0}))
    for node in ledger.nodes_since(event.since or ledger.turn.number):
        ledger.path[node] = replace(ledger.path[node], goal=event.goal)
        if work := ledger.works.get(reply_id(node)):
            ledger.works[work.id] = replace(work, goal=event.goal)
            _note_attempts(ledger, left, event.goal)


def _note_attempts(ledger: Ledger, *goals: str) -> None:
    for goal in goals:
        attempted = bool(ledger.attempts(goal) or ledger.results(goal))
        ledger.goals[goal] = replace(ledger.goals[goal], attempted=attempted)


def _break(ledger: Ledger, seq: int, event: events.Broke) -> None:
    ledger.add_cause("breach", seq, (event.item,))
    if (work := ledger.works[event.draft]).kind != "report" and event.quote:
        ledger.works[work.id] = replace(work, stale=True)


def _cause(ledger: Ledger, seq: int, event: events.Caused) -> None:
    ledger.add_cause(event.reason, seq, event.items)
    if event.reason == "conflict":
        ledger.count("conflicts")
    elif event.reason == "assumption":
        first = min(ledger.items[item].source.turn for item in event.items)
        for work in ledger.replies():
            if work.goal == ledger.goal and work.stale and work.turn >= first:
                ledger.works[work.id] = replace(work, void=True)
    else:
        supersede(ledger, ledger.goal, max(ledger.items[item].seq for item in event.items))


def _read_turn(ledger: Ledger, event: events.TurnRead) -> None:
    number = event.through or ledger.turn.number
    ledger.unread = [item for item in ledger.unread if ledger.items[item].source.turn > number]
    if number == ledger.turn.number:
        ledger.turn = replace(ledger.turn, reading=event)
    # Once a request to change the last reply is carried out, the new version serves in that reply's place.
    changed = ledger.last_reply(before=number) if event.revision else None
    for target in () if event.in_passing else event.refers_to:
        if (work := ledger.works.get(target)) and work is not changed:
            ledger.works[target] = replace(work, pointed_at=True)
    ledger.language = event.language or ledger.language
    ledger.revisions_in_a_row = ledger.revisions_in_a_row + 1 if event.revision else 0
    if event.revision:
        ledger.count("revisions")


def _read_reply(ledger: Ledger, event: events.ReplyRead) -> None:
    work = ledger.works[event.draft]
    stale = work.stale and event.kind != "report"
    ledger.works[work.id] = replace(work, kind=event.kind, depends_on=event.depends_on, stale=stale, read=True)
    if event.kind == "talk":
        _note_attempts(ledger, work.goal)
    for earlier_result in event.replaced:
        ledger.works[earlier_result] = replace(ledger.works[earlier_result], stale=True)
    for result in event.results:
        ledger.works[result.id] = result
    for result in event.results:
        for basis in result.depends_on or ():
            item, earlier = ledger.items.get(basis), ledger.works.get(basis)
            if item and (item.status == "withdrawn" or item.outdated) and depends(result, item):
                invalidate(ledger, item)
            elif earlier and earlier.stale:
                invalidate(ledger, earlier)
