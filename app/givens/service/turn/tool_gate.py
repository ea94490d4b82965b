"""The gate on tool calls: code finds the doubtful arguments, the analyst judges them, and code checks its word."""

from dataclasses import replace
from functools import partial

from cachetools import LRUCache

from givens.core.analysis.call_excerpt import call_excerpt
from givens.core.chat.messages import calls_of, tokens_in
from givens.core.gate.decision import MAX_QUESTIONS
from givens.core.gate.tool_calls import Change, Doubt, Inspector, faults_of, lately_withdrawn
from givens.core.gate.tools import Tool, is_marked_read_only, name_of
from givens.core.ledger.events import Decision
from givens.core.prompt.changes import swaps_in
from givens.core.prompt.phrases import language_of
from givens.core.prompt.proxy_replies import hold_text
from givens.core.text.jsontext import dumps
from givens.service.background import run
from givens.service.errors import AnalystError
from givens.service.ports import Analyst
from givens.service.turn.analyst_guard import ask
from givens.service.turn.plan import Forward, Hold, Reply

_WORK_ON_THE_LOOP = 10_000_000


class ToolGate:
    def __init__(self, analyst: Analyst, timeout: float) -> None:
        self._analyst, self._timeout = analyst, timeout
        self._reads: LRUCache[int, bool] = LRUCache(10_000)
        """The tools that the analyst has found only to look things up, by their caller and their definition."""

    async def review(self, plan: Forward, reply: Reply) -> Forward:
        """A `Hold` if the reply's tool calls must not run."""
        request, ledger, history = plan.request, plan.place.ledger, plan.place.history
        called = {name_of(call) for choice in reply.choices for call in calls_of(choice)}
        tools = [tool for tool in request.chat.tools if name_of(tool) in called]
        changes = [Change(item, *swap) for item in lately_withdrawn(ledger) for swap in swaps_in(ledger, item)]
        reads = {name_of(tool) for tool in tools if self._only_reads(plan, tool)}
        inspector = Inspector(ledger, history, request.policy, changes, reads, language_of(ledger))
        # Each value can take a pass over the history.
        heavy = history.tokens * tokens_in(reply.choices) > _WORK_ON_THE_LOOP
        found = await run(partial(inspector.doubts, reply.choices, tools), heavy=heavy)
        doubts = [doubt for doubt in found if doubt.strict or _counts(doubt, plan, reply)]
        if awaited := [doubt for doubt in doubts if doubt.fault == "prerequisite"]:
            return _held(plan, awaited)
        if not doubts:
            return plan

        excerpt, said = call_excerpt(ledger, history, changes, reply.choices[0], tools, doubts), None
        if "analyst_budget" not in plan.degraded:
            answer = await ask(self._analyst.read_calls(excerpt, plan.call), self._timeout, plan.call)
            if isinstance(answer, AnalystError):
                plan = plan.degraded_by(f"analyst_{answer.cause}")
            else:
                said = answer
                self._reads.update({_key(plan, tool): True for tool in tools if name_of(tool) in answer.reads})
        held = faults_of(doubts, said, excerpt.quotable, ledger)
        return _held(plan, held) if held else plan

    def _only_reads(self, plan: Forward, tool: Tool) -> bool:
        level = plan.request.policy.for_tool(name_of(tool))
        return level == "read" or (level != "strict" and (is_marked_read_only(tool) or _key(plan, tool) in self._reads))


def _counts(doubt: Doubt, plan: Forward, reply: Reply) -> bool:
    """A forced tool is mostly there to be filled in, and a client has to see that its token limit cut a call short."""
    if doubt.fault == "unreadable":
        return not reply.stopped
    return not (plan.request.chat.needs_data and doubt.fault in ("invented", "outdated"))


def _key(plan: Forward, tool: Tool) -> int:
    return hash((plan.request.caller.tenant, plan.request.caller.owner, dumps(tool)))


def _held(plan: Forward, doubts: list[Doubt]) -> Hold:
    asked = doubts[:MAX_QUESTIONS]
    questions = list(dict.fromkeys(doubt.asked for doubt in asked))
    plain = all(doubt.question and doubt.fault != "prerequisite" for doubt in asked)
    text = " ".join(questions) if plain else hold_text(plan.place.ledger, questions)
    blocked = replace(plan, decision=Decision("block", "prerequisites"))
    return Hold(**vars(blocked), text=text, doubts=tuple(doubts), was=plan.decision)
