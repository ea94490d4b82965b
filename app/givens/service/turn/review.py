"""Judge a reply before the client has it: its text by the ledger's checks, and its tool calls by the gate."""

from dataclasses import replace
from functools import partial

from givens.core.analysis.breaches import find_breaches
from givens.core.analysis.excerpt import reply_excerpt
from givens.core.chat.messages import calls_of, spoken_text
from givens.core.checks.watch import Watch
from givens.core.gate.conditions import Condition, Judged, conditions_of, corrected_lately, judge_reply
from givens.core.ledger.items import Work
from givens.core.prompt.changes import swaps_in
from givens.core.prompt.second_try import describe, name_of
from givens.core.text.matching import clip
from givens.service.background import run
from givens.service.errors import AnalystError, ClashError, RefusedError, StoreError
from givens.service.log import log
from givens.service.ports import Analyst
from givens.service.records import CheckResult
from givens.service.turn.analyst_guard import ask
from givens.service.turn.plan import Forward, Reply
from givens.service.turn.tool_gate import ToolGate

_CHARACTERS_ON_THE_LOOP = 5000
_CONDITION_LENGTH = 200


class Reviewer:
    def __init__(self, analyst: Analyst, timeout: float) -> None:
        self._analyst, self.timeout = analyst, timeout
        self._gate = ToolGate(analyst, timeout)

    async def review(self, plan: Forward, reply: Reply) -> Forward:
        """The plan with its `judged` conditions, and a `Hold` if the reply's tool calls must not run."""
        gated = plan.gates_calls and any(map(calls_of, reply.choices))
        try:
            judged = await judge(plan, reply)
            unsure = any(each.result == "unmet" and not each.condition.certain for each in judged)
            may_correct = gated and plan.place.ledger.turn.number > 1
            if plan.read_newest and (may_correct or (unsure and plan.request.policy.repair != "off")):
                plan = await with_newest(plan)
                judged = await judge(plan, reply)
            plan = replace(plan, judged=certain(judged))
            if plan.request.policy.repair == "all" and reply.complete and not calls_of(reply.choices[0]):
                plan = await self._read(plan, spoken_text(reply.choices[0]))
            return await self._gate.review(plan, reply) if gated else plan
        except RefusedError:
            raise
        except Exception:
            # An operator who declares a prerequisite or a strict tool relies on no call getting past unchecked.
            if gated and ("strict" in plan.request.policy.tools.values() or plan.place.ledger.prerequisites()):
                raise
            log.exception("review_failed")
            return plan.degraded_by("internal")

    async def _read(self, plan: Forward, text: str) -> Forward:
        """The analyst reads the reply against the conditions that code could not check."""
        ledger, place = plan.place.ledger, plan.place
        if ledger.unread or "analyst_budget" in plan.degraded or all(j.result != "unchecked" for j in plan.judged):
            return plan
        as_of = max((item.seq for item in ledger.items.values()), default=0)
        work = Work("", "attempt", text, ledger.goal, ledger.turn.number, place.node, as_of)
        excerpt = replace(reply_excerpt(ledger, work, plan.request.policy), strict=True)
        said = await ask(self._analyst.read_reply(excerpt, plan.call), self.timeout, plan.call)
        if isinstance(said, AnalystError):
            return plan.degraded_by(f"analyst_{said.cause}")
        judged = {each.condition.item: each for each in plan.judged}
        for item in excerpt.ledger.items if said.whole and said.kind != "talk" else ():
            if item.id in judged and not item.checks:
                judged[item.id] = replace(judged[item.id], result="met")
        for breach in find_breaches(ledger, work, said):
            item, known = ledger.items[breach.item], judged.get(breach.item)
            # Where code has measured, its word stands.
            if not (known and known.condition.tests and known.result != "unchecked"):
                words = "" if item.status == "withdrawn" else item.statement
                judged[item.id] = Judged(Condition(item.id, words), "unmet", quote=breach.quote)
        return replace(plan, judged=tuple(judged.values()))


def conditions_for(plan: Forward) -> list[Condition]:
    ledger = plan.place.ledger
    swaps = [(item, *swap) for item in corrected_lately(ledger) for swap in swaps_in(ledger, item)]
    return conditions_of(ledger, plan.request.policy, swaps)


def watch_for(plan: Forward) -> Watch | None:
    """None if no check is live."""
    conditions, hold_all = conditions_for(plan), plan.request.policy.repair == "all"
    tests = [test for condition in conditions for test in condition.tests]
    return Watch(tests, hold_all=hold_all) if tests or (hold_all and conditions) else None


async def judge(plan: Forward, reply: Reply) -> list[Judged]:
    """Words that come with a tool call, or that break off, are not the whole reply."""
    conditions, message = conditions_for(plan), reply.choices[0] if reply.choices else None
    if message is None or not any(condition.tests for condition in conditions):
        return [Judged(condition, "unchecked") for condition in conditions] if message else []
    text = spoken_text(message)
    whole = reply.complete and bool(text) and not calls_of(message)
    heavy = len(text) > _CHARACTERS_ON_THE_LOOP or any(t.kind == "language" for c in conditions for t in c.tests)
    return await run(partial(judge_reply, conditions, text, whole=whole), heavy=heavy)


async def with_newest(plan: Forward) -> Forward:
    """With the ledger as it is once the newest message has been read."""
    if plan.read_newest is None:
        return plan
    try:
        ledger, degraded = await plan.read_newest()
    except (StoreError, ClashError):
        ledger, degraded = plan.place.ledger, ("store",)
    except RefusedError:
        ledger, degraded = plan.place.ledger, ("analyst_busy",)
    causes = tuple(dict.fromkeys((*plan.degraded, *degraded)))
    return replace(plan, place=replace(plan.place, ledger=ledger), degraded=causes, read_newest=None)


def certain(judged: list[Judged]) -> tuple[Judged, ...]:
    """A condition that the unread message may have lifted is not called unmet."""
    return tuple(
        each if each.result != "unmet" or each.condition.certain else Judged(each.condition, "unchecked")
        for each in judged
    )


def result_of(judged: Judged) -> CheckResult:
    condition = judged.condition
    if judged.result != "unmet":
        return CheckResult(condition.item, judged.result)
    asked = clip(condition.words or "; ".join(map(name_of, condition.tests)), _CONDITION_LENGTH)
    return CheckResult(condition.item, "unmet", " ".join(map(describe, judged.failures)) or judged.quote, asked or None)
