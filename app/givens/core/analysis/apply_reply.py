"""Check the analyst's reading of a reply. Nothing that it finds there can become confirmed."""

import re

from givens.core.analysis.breaches import find_breaches
from givens.core.analysis.proposals import Finding, ReplyProposal, Result
from givens.core.ledger import lifecycle
from givens.core.ledger.events import Added, Broke, Changed, ReplyRead
from givens.core.ledger.items import MAX_QUOTE_LENGTH, Work, result_id
from givens.core.ledger.session import Session
from givens.core.ledger.state import Ledger
from givens.core.text.matching import adds_nothing

MAX_FINDINGS = 8
MAX_RESULTS = 8
_OPEN_FOR = 3
"""The turns for which the assistant's questions and offers stay open."""
_NUMBER = re.compile(r"\d+")


def apply_reply(session: Session, reply: Work, proposal: ReplyProposal) -> list[Broke]:
    """Returns how the reply breaks the ledger."""
    ledger = session.ledger
    for item in ledger.raised(reply.goal):
        asked = item.source.role == "assistant" and item.status == "unconfirmed"
        if asked and item.source.turn <= reply.turn - _OPEN_FOR:
            session.record(Changed(lifecycle.lapsed(item)))
    names: dict[str, str] = {}
    for number, finding in enumerate(proposal.findings[:MAX_FINDINGS], 1):
        if reply.has_quote(finding.quote):
            names[f"a{number}"] = _add_finding(session, reply, finding)

    def resolve(wanted: tuple[str, ...]) -> tuple[str, ...] | None:
        """None unless every name is known, since a dependency that is lost would keep stale work alive."""
        ids = tuple(names.get(name, name) for name in wanted)
        known = all(id_ in ledger.items or id_ in ledger.works or id_ in names.values() for id_ in ids)
        return ids if ids and known and reply.id not in ids else None

    results, replaced = [], []
    for number, result in enumerate(proposal.results[:MAX_RESULTS], 1):
        # A "result" that is the whole reply would carry a superseded answer into the next brief.
        if reply.has_quote(result.quote) and result.quote.strip() != reply.text and (ids := resolve(result.depends_on)):
            id_ = names[f"#{number}"] = result_id(reply.id, number)
            where = (reply.goal, reply.turn, reply.node, reply.as_of)
            results.append(Work(id_, "result", result.quote, *where, depends_on=ids, stale=reply.stale, read=True))
            replaced += _replaced_by(result, ledger, reply.goal)

    kind = "report" if reply.kind == "report" and not proposal.knows_reports else proposal.kind
    session.record(ReplyRead(reply.id, kind, None, tuple(results), tuple(dict.fromkeys(replaced))))
    breaches = find_breaches(ledger, reply, proposal)
    for breach in breaches:
        session.record(breach)
    return breaches


def _replaced_by(result: Result, ledger: Ledger, goal: str) -> list[str]:
    """The one that the analyst names, and those that differ only in numbers, as one score does from the last."""
    earlier = ledger.results(goal)
    pattern = _NUMBER.sub("", result.quote)
    worded = any(map(str.isalpha, pattern))
    return [
        work.id for work in earlier if work.id == result.replaces or (worded and _NUMBER.sub("", work.text) == pattern)
    ]


def _add_finding(session: Session, reply: Work, finding: Finding) -> str:
    """An offer stays in the reply's own words, since those are what the user says yes to."""
    restated = finding.text.strip() if finding.kind == "assumption" else ""
    faithful = 0 < len(restated) <= MAX_QUOTE_LENGTH and adds_nothing(restated, reply.text)
    text = restated if faithful else finding.quote.strip()
    for known in session.ledger.raised(reply.goal):
        if known.kind == finding.kind and known.text == text:
            return known.id
    item = lifecycle.found_in(session.next_seq, reply, finding.kind, text, finding.quote)
    session.record(Added(item))
    return item.id
