"""The figures of a replay, each a sum over requests divided by another."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from givens.evals.measure import Measure
from givens.evals.replay.replayed import Played, Replayed
from givens.evals.statistics import Pooled, pooled

Amount = Callable[[Replayed], object]


def _share(name: str, label: str, holds: Amount, among: Amount = attrgetter("logged.is_turn")) -> Measure[Replayed]:
    return Measure(name, label, lambda request: (bool(holds(request)), 1) if among(request) else None, digits=1)


def _tokens(name: str, label: str, tokens: Callable[[Replayed], int]) -> Measure[Replayed]:
    return Measure(name, label, lambda request: (tokens(request), request.no_proxy.tokens), unit="x", digits=2)


def _blocked(request: Replayed) -> bool:
    return request.record.decision.action == "block"


def _later(request: Replayed) -> bool:
    return request.logged.is_turn and request.before is not None


def _needs_a_reply(request: Replayed) -> bool:
    return bool(request.logged.labels.needs and request.sent)


def _verdict(*verdicts: str) -> Amount:
    return lambda request: request.comparison and request.comparison.verdict in verdicts


def _settled(request: Replayed) -> bool:
    """A turn whose verdict is known, or that Givens left as it was and so cannot have made worse."""
    return bool(_judged(request)) or (request.logged.is_turn and not request.changed)


_judged = _verdict("win", "loss", "tie")

EFFECT = (
    _share("changed", "Turns whose prompt or reply differs", lambda r: r.changed),
    _share("restarted", "Turns restarted", lambda r: r.record.decision.action == "restart"),
    _share("reminded", "Turns with a reminder", lambda r: r.record.decision.reason == "reminder"),
    _share("blocked", "Turns blocked", _blocked),
    _share("degraded", "Turns degraded", lambda r: r.record.degraded),
    _share("reply_left_out", "Later turns whose prompt lacks a reply", lambda r: r.replies_left_out, _later),
    _share("needed_reply_lost", "Turns that need a reply and lose it", lambda r: r.needed_and_lost, _needs_a_reply),
    _share("clear_blocked", "Clear turns blocked", _blocked, lambda r: r.logged.labels.kind not in (None, "vague")),
    _share("vague_blocked", "Vague turns blocked", _blocked, lambda r: r.logged.labels.kind == "vague"),
    _share(
        "broke_ledger",
        "Recorded replies that broke the ledger",
        lambda r: r.record.breaches,
        lambda r: r.record.breaches is not None,
    ),
    _share(
        "failed_checks",
        "Recorded replies that fail a check, of those that one binds",
        lambda r: r.record.unmet_at_first,
        lambda r: any(each.result != "unchecked" for each in r.record.checks),
    ),
)
COST = (
    Measure[Replayed](
        "analyst_calls", "Analyst calls a turn", lambda r: (r.analyst.calls, r.logged.is_turn), unit="", digits=2
    ),
    _tokens("analyst_tokens", "Analyst's tokens, against the chat with no proxy", lambda r: r.analyst.tokens),
    _tokens(
        "analyst_tokens_uncached",
        "Of those, uncached by the provider's report",
        lambda r: r.analyst.tokens - r.analyst.cached,
    ),
    _tokens(
        "analyst_tokens_uncached_estimate",
        "Of those, uncached if system messages cache",
        lambda r: r.analyst.tokens - r.analyst_cacheable,
    ),
    _tokens(
        "analyst_tokens_estimate",
        "All of those, estimated as the chat's are",
        lambda r: sum(call.estimate for call in r.analyst_calls),
    ),
    _tokens("answerer_tokens", "Answerer's tokens, against the chat with no proxy", lambda r: r.answerer.tokens),
    _share("prompts_extended", "Prompts that extend the last", lambda r: r.extends, lambda r: r.extends is not None),
    _share("no_wait", "Later turns that wait for no model call", lambda r: not r.record.waited, _later),
)
JUDGED = (
    _share("wins", "Changed turns: better with Givens", _verdict("win"), _judged),
    _share("losses", "Changed turns: worse with Givens", _verdict("loss"), _judged),
    _share("ties", "Changed turns: no difference", _verdict("tie"), _judged),
    _share("losses_of_all_turns", "All turns: worse with Givens", _verdict("loss"), _settled),
)
SECTIONS = {"What changed": EFFECT, "What it cost": COST, "Judged blind by a model": JUDGED}


def figures(played: Sequence[Played], *, judged: bool = False) -> dict[str, Pooled]:
    found = {}
    for measure in (*EFFECT, *COST, *(JUDGED if judged else ())):
        counts = [list(filter(None, map(measure.count, one.requests))) for one in played]
        if estimate := pooled(counts, share=measure.unit == "%"):
            found[measure.name] = estimate
    return found
