"""The analyst for capable models: one call for each pass, answered as a JSON form."""

from functools import cache
from typing import Any

from pydantic import BaseModel

from givens.core.analysis.excerpt import CallExcerpt, LedgerExcerpt, Line, ReplyExcerpt, TurnExcerpt
from givens.core.analysis.proposals import Proposal, ReplyProposal
from givens.core.chat.messages import spoken_text
from givens.core.ledger.items import Item
from givens.core.resources import prompt_path
from givens.core.text.jsontext import dumps, printable
from givens.llm.analyst.client import AnalystClient
from givens.llm.analyst.form.schema import CallForm, F, ReplyForm, TurnForm, read_form, strict_schema
from givens.service.errors import AnalystError
from givens.service.ports import Call

_MAX_TOKENS = 1200
# A small model that rambles is stopped soon after the longest form that a turn of this size could need.
_TURN_TOKENS, _SEGMENT_TOKENS = 500, 30


class FormAnalyst:
    def __init__(self, client: AnalystClient) -> None:
        self._client = client

    async def read_turn(self, reading: TurnExcerpt, call: Call) -> Proposal:
        shown = {
            "system_prompt": reading.system,
            "tools": reading.tools,
            "other_goals": _lines(reading.other_goals),
            "other_material": _lines(reading.other_material),
            **_ledger(reading.ledger),
            "withdrawn": _lines(reading.withdrawn),
            "earlier_replies": _lines(reading.replies),
            "last_reply": _lines((reading.last_reply,))[0] if reading.last_reply else None,
            "segments": [
                {"id": line.id, "text": line.text} | ({"kind": "material"} if line.kind == "material" else {})
                for line in reading.segments
            ],
        }
        limit = _TURN_TOKENS + _SEGMENT_TOKENS * len(reading.segments)
        form = await self._fill(TurnForm, "turn", shown, call, limit)
        prose = {line.id for line in reading.segments if line.kind != "material"}
        if prose and not prose & {label.segment for label in form.labels}:
            raise AnalystError("invalid", "the reply labels none of the segments")
        return form.proposal()

    async def read_reply(self, reading: ReplyExcerpt, call: Call) -> ReplyProposal:
        return (
            await self._fill(ReplyForm, "reply", {**_ledger(reading.ledger), "reply": reading.reply}, call)
        ).proposal()

    async def find_invented(self, reading: CallExcerpt, call: Call) -> list[int]:
        arguments = [
            {"n": n, "tool": doubt.tool, "argument": doubt.argument, "meaning": doubt.description, "value": doubt.value}
            for n, doubt in enumerate(reading.doubts)
        ]
        return (await self._fill(CallForm, "call", {"known": reading.known, "arguments": arguments}, call)).invented

    async def _fill(self, form: type[F], prompt: str, shown: dict[str, Any], call: Call, limit: int = _MAX_TOKENS) -> F:
        # As JSON, a user's text cannot pass for a part of the instructions.
        data = dumps(_printable({name: value for name, value in shown.items() if value})).decode()
        messages = [{"role": "system", "content": _instructions(prompt)}, {"role": "user", "content": data}]
        choice = await self._client.ask(messages, call, limit, schema=_schema(form))
        return read_form(form, spoken_text(choice["message"]))


def _ledger(excerpt: LedgerExcerpt) -> dict[str, Any]:
    goal = {"id": excerpt.goal, "answered_before": excerpt.attempted, "one_of_a_series": excerpt.in_series}
    return {
        "current_goal": goal,
        "items": [_item(excerpt, item) for item in excerpt.items],
        "results": [{"id": line.id, "text": line.text, "stale": line.stale} for line in excerpt.results],
    }


def _item(excerpt: LedgerExcerpt, item: Item) -> dict[str, Any]:
    shown: dict[str, Any] = {"id": item.id, "kind": item.kind, "by": item.source.role, "text": excerpt.line(item)}
    if requirement := item.requirement:
        shown |= {"meaning": requirement.description, "type": requirement.type, "allowed": requirement.values}
    return {name: value for name, value in shown.items() if value}


def _lines(lines: tuple[Line, ...]) -> list[dict[str, str]]:
    return [{"id": line.id, "text": line.text} for line in lines]


def _printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _printable(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_printable(inner) for inner in value]
    return printable(value) if isinstance(value, str) else value


@cache
def _instructions(name: str) -> str:
    return prompt_path(f"analyst/json/{name}.md").read_text("utf-8")


@cache
def _schema(form: type[BaseModel]) -> dict[str, Any]:
    return strict_schema(form)
