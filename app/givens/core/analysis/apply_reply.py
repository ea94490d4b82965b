"""Check the analyst's reading of a reply. Nothing that it finds there can become confirmed."""

from givens.core.analysis.proposals import Finding, ReplyProposal
from givens.core.ledger import lifecycle
from givens.core.ledger.events import Added, ReplyRead
from givens.core.ledger.ids import result_id
from givens.core.ledger.items import Draft
from givens.core.ledger.session import Session
from givens.core.text.matching import adds_nothing

MAX_FINDINGS = 8
MAX_RESULTS = 8
MAX_QUOTE_LENGTH = 600


def apply_reply(session: Session, reply: Draft, proposal: ReplyProposal) -> None:
    ledger = session.ledger
    names: dict[str, str] = {}
    for number, finding in enumerate(proposal.findings[:MAX_FINDINGS], 1):
        if _is_quote(finding.quote, reply):
            names[f"a{number}"] = _add_finding(session, reply, finding)

    def resolve(wanted: tuple[str, ...]) -> tuple[str, ...] | None:
        """None unless every name is known, since a dependency that is lost would keep stale work alive."""
        ids = tuple(names.get(name, name) for name in wanted)
        known = all(id_ in ledger.items or id_ in ledger.drafts or id_ in names.values() for id_ in ids)
        return ids if ids and known and reply.id not in ids else None

    results = []
    for number, result in enumerate(proposal.results[:MAX_RESULTS], 1):
        # A "result" that is the whole reply would carry a superseded answer into the next brief.
        if (
            _is_quote(result.quote, reply)
            and result.quote.strip() != reply.text
            and (ids := resolve(result.depends_on))
        ):
            id_ = names[f"#{number}"] = result_id(reply.id, number)
            where = (reply.goal, reply.turn, reply.node, reply.as_of)
            results.append(Draft(id_, "result", result.quote, *where, depends_on=ids, stale=reply.stale, read=True))

    depends_on = resolve(proposal.depends_on or ())
    if depends_on is not None:
        depends_on = (*depends_on, *(result.id for result in results))
    kind = "report" if reply.kind == "report" and not proposal.knows_reports else proposal.kind
    session.record(ReplyRead(reply.id, kind, depends_on, tuple(results)))


def _is_quote(quote: str, reply: Draft) -> bool:
    return bool(quote.strip()) and len(quote) <= MAX_QUOTE_LENGTH and quote in reply.text


def _add_finding(session: Session, reply: Draft, finding: Finding) -> str:
    ledger = session.ledger
    restated = finding.text.strip()
    faithful = 0 < len(restated) <= MAX_QUOTE_LENGTH and adds_nothing(restated, reply.text)
    text = restated if faithful else finding.quote.strip()
    for known in ledger.of_goal(reply.goal):
        if known.kind == finding.kind and known.text == text:
            return known.id
    item = lifecycle.found_in(session.next_seq, reply, finding.kind, text, finding.quote)
    session.record(Added(item))
    return item.id
