"""The conditions that pick sessions and requests for a report."""

import time

from sqlalchemy import ColumnElement, FromClause, and_, func, literal, or_, select, text

from givens.core.text.jsontext import printable
from givens.service.ids import number_in
from givens.service.ports import UNCLAIMED, Caller
from givens.service.reports.queries import Ending, Scope, Search
from givens.service.reports.statistics import ABANDONED_AFTER
from givens.store.listing import folded
from givens.store.tables import IS_BLOCK, IS_BREACH, IS_RARE, IS_UNMET, sessions, turns

Conditions = list[ColumnElement[bool]]

_MOST_WORDS = 30
_PUNCTUATION = ".,;:!?\"'“”‘’()"

BLOCK: ColumnElement[bool] = and_(text(IS_BLOCK))
RARE: ColumnElement[bool] = and_(text(IS_RARE))


def visible(table: FromClause, caller: Caller) -> Conditions:
    own = [] if caller.sees_all else [table.c.owner.in_([caller.owner, UNCLAIMED])]
    return [table.c.tenant == caller.tenant, *own]


def of_kind(table: FromClause, scope: Scope) -> Conditions:
    found = [] if scope.model is None else [table.c.model == printable(scope.model)]
    return found + ([] if scope.profile is None else [table.c.profile == (printable(scope.profile) or None)])


def requests_in(caller: Caller, scope: Scope) -> Conditions:
    found = visible(turns, caller) + of_kind(turns, scope)
    found += [] if scope.since is None else [turns.c.at >= scope.since]
    return found + ([] if scope.until is None else [turns.c.at < scope.until])


def sessions_matching(caller: Caller, search: Search) -> Conditions:
    found, scope = visible(sessions, caller), search.scope
    found += _text_matching(search.text or "")
    if scope.since is not None:
        found.append(sessions.c.updated_at >= scope.since)
    if scope.until is not None:
        found.append(sessions.c.created_at < scope.until)
    request = _request_matching(search)
    matching = select(turns.c.session).where(*requests_in(caller, scope), *request)
    has_one = matching.where(turns.c.session == sessions.c.pk).exists()
    if search.question:
        # The planner cannot tell how rare a question is, and would look at every turn of every session for it.
        found.append(sessions.c.pk.in_(select(matching.cte().prefix_with("MATERIALIZED"))))
    elif request or of_kind(turns, scope):
        found.append(has_one)
    elif scope != Scope():
        # A session was last updated by its last request, so only those that outlast the range need a look.
        found.append(sessions.c.turns > 0)
        found += [] if scope.until is None else [or_(sessions.c.updated_at < scope.until, has_one)]
    return found


def ending_of(settled: Ending | None, at: float) -> Ending:
    return settled or ("abandoned" if at < time.time() - ABANDONED_AFTER else "open")


def _text_matching(wanted: str) -> Conditions:
    """Every word, in any order, in the id or in a goal that the session has had. A ref finds its session."""
    if (pk := number_in(wanted.strip())) is not None:
        return [sessions.c.pk == pk]
    words = dict.fromkeys(word.strip(_PUNCTUATION) or word for word in folded(wanted).split())
    return [
        or_(sessions.c.keywords.contains(word, autoescape=True), sessions.c.id.icontains(word, autoescape=True))
        for word in list(words)[:_MOST_WORDS]
    ]


def _request_matching(search: Search) -> Conditions:
    c = turns.c
    found = [c[name] == value for name in ("mode", "reason") if (value := getattr(search, name))]
    if search.action:
        found += [BLOCK if search.action == "block" else c.action == search.action, c.counts_action]
    if search.ending in ("answered", "waived"):
        found += [BLOCK, c.counts_action, c.ending == search.ending]
    elif search.ending:
        old = c.at < time.time() - ABANDONED_AFTER
        found += [BLOCK, c.counts_action, c.ending.is_(None), old if search.ending == "abandoned" else ~old]
    if search.question:
        lines = literal("\n").concat(c.questions).concat("\n")
        # LIKE would ignore case on SQLite, and take `%` for a pattern.
        found += [BLOCK, func.replace(lines, f"\n{printable(search.question)}\n", "") != lines]
    if search.mark:
        marks: dict[str, ColumnElement[bool]] = {
            "degraded": c.counts_degraded,
            "needless": c.needless,
            "assumption_withdrawn": c.assumptions_withdrawn > 0,
            "sampled": c.sampled,
            "reminded": c.reminded,
            "breach": and_(text(IS_BREACH)),
            "unmet": and_(text(IS_UNMET)),
        }
        found.append(marks[search.mark])
    rare = search.mark not in (None, "reminded", "breach", "unmet") or search.action == "recap"
    return [*found, RARE] if rare else found
