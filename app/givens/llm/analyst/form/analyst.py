"""The analyst for capable models: one call for a turn, a reply or both, answered as a JSON form."""

import tomllib
from dataclasses import replace
from functools import cache
from typing import Any

from givens.core.analysis.call_excerpt import CallExcerpt
from givens.core.analysis.excerpt import LedgerExcerpt, Line, ReplyExcerpt, TurnExcerpt
from givens.core.analysis.proposals import Proposal, ReplyProposal, Rule
from givens.core.chat.messages import spoken_text
from givens.core.gate.tool_calls import CallProposal
from givens.core.ledger.items import Item
from givens.core.resources import prompt_path
from givens.core.text.jsontext import dumps, printable
from givens.core.text.matching import clip
from givens.llm.analyst.client import AnalystClient
from givens.llm.analyst.form.schema import CallForm, ChecksForm, ReplyForm, TurnForm, read_form
from givens.service.errors import AnalystError
from givens.service.ports import Call

# A small model that rambles is stopped soon after the longest form that a turn of this size could need.
_FORM_TOKENS, _SEGMENT_TOKENS = 400, 10
_ARGUMENT_TOKENS, _VALUE = 30, 300
_MARKED = ("material", "assumption")


class FormAnalyst:
    def __init__(self, client: AnalystClient) -> None:
        self._client = client

    async def read_turn(self, reading: TurnExcerpt, call: Call) -> Proposal:
        replies = (*reading.replies, *filter(None, [reading.last_reply]))
        shown = {
            # They matter only for whether something is missing, or what a first message is for.
            "system": reading.system if reading.may_block or reading.ledger.shape is None else "",
            "tools": reading.tools if reading.may_block else "",
            "today": reading.today and f"{reading.today:%A}, {reading.today}",
            "other_goals": _lines(reading.other_goals),
            "other_items": _lines(reading.other_items),
            **_ledger(reading.ledger),
            "replies": _lines(replies),
            "segments": _lines(reading.segments),
            "reply": reading.reply and reading.reply.reply,
        }
        parts = (*_about_the_turn(reading), *(_about_the_reply(reading.reply) if reading.reply else ()))
        limit = _FORM_TOKENS + _SEGMENT_TOKENS * len(reading.segments)
        text = await self._ask(_instructions(parts), shown, call, limit)
        prose = {line.id for line in reading.segments if line.kind != "material"}
        form = read_form(TurnForm, text)
        if prose and not prose & {label.segment for label in form.labels}:
            raise AnalystError("invalid", "the reply labels none of the segments")
        rules = await self._rules(reading, prose.intersection(form.countable), call)
        return replace(form.proposal(), rules=rules, reply=_checked(form, reading.reply) if reading.reply else None)

    async def _rules(self, reading: TurnExcerpt, countable: set[str], call: Call) -> tuple[Rule, ...]:
        """A call of its own, since few turns need it and its instructions are long."""
        if not countable:
            return ()
        shown = {"message": _lines(reading.segments), "rules": sorted(countable)}
        try:
            text = await self._ask(_prompt("checks.md"), shown, call, 2 * _FORM_TOKENS)
            return tuple(read_form(ChecksForm, text).checks)
        except AnalystError as error:
            call.failure = f"Its checks were not read: {error}"
            return ()

    async def read_reply(self, reading: ReplyExcerpt, call: Call) -> ReplyProposal:
        shown = {**_ledger(reading.ledger), "reply": reading.reply}
        text = await self._ask(_instructions(_about_the_reply(reading)), shown, call, _FORM_TOKENS)
        return _checked(read_form(ReplyForm, text), reading)

    async def read_calls(self, reading: CallExcerpt, call: Call) -> CallProposal:
        arguments = [
            {"n": n, "tool": doubt.tool, "argument": doubt.argument, "value": doubt.value and clip(doubt.value, _VALUE)}
            | ({"meaning": clip(doubt.meaning, _VALUE)} if doubt.meaning else {})
            | ({"asked": doubt.question} if doubt.fault == "refused" else {})
            for n, doubt in enumerate(reading.doubts)
        ]
        shown = {"known": reading.known, "withdrawn": list(reading.withdrawn), "calls": list(reading.calls)}
        limit = _FORM_TOKENS + _ARGUMENT_TOKENS * len(arguments)
        form = read_form(CallForm, await self._ask(_prompt("call.md"), shown | {"arguments": arguments}, call, limit))
        return CallProposal(form.invented, form.withdrawn, form.sources, form.fine, form.questions, form.reads)

    async def _ask(self, instructions: str, shown: dict[str, Any], call: Call, limit: int) -> str:
        # As JSON, a user's text cannot pass for a part of the instructions.
        data = dumps(_printable({name: value for name, value in shown.items() if value})).decode()
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": data}]
        # A strict schema would make the model write out every empty field.
        return spoken_text((await self._client.ask(messages, call, limit, json_object=True))["message"])


def _about_the_turn(reading: TurnExcerpt) -> tuple[str, ...]:
    ledger, items = reading.ledger, reading.ledger.items
    later = bool(items or reading.last_reply or reading.other_goals)
    wanted = {
        "segments": True,
        "opening": not later,
        "later": later,
        "waiting": reading.reply is None and (later or reading.may_block),
        "unshaped": later and ledger.shape is None,
        "alone": later and (ledger.shape in (None, "problem") or any(i.status == "assumption" for i in items)),
        "problem": ledger.shape == "problem",
        "open": any(item.status != "confirmed" for item in items),
        "declared": any(item.requirement for item in items),
        "checked": any(item.checks and not item.declared for item in items),
        "withdrawn": bool(ledger.withdrawn),
        "gate": reading.may_block,
        "asked": reading.may_block and any(item.source.role == "analyst" for item in items),
    }
    return tuple(part for part, matters in wanted.items() if matters)


def _about_the_reply(reading: ReplyExcerpt) -> tuple[str, ...]:
    return (
        "reply",
        *["undone"] * (reading.strict and reading.whole),
        *["results"] * (reading.ledger.shape == "problem"),
    )


def _checked(form: ReplyForm, reading: ReplyExcerpt) -> ReplyProposal:
    """What is missing from a reply cannot be told from a part of it."""
    unmet = tuple(form.unmet) if reading.strict and reading.whole else ()
    return replace(form.about_the_reply(), unmet=unmet, whole=reading.whole)


def _ledger(excerpt: LedgerExcerpt) -> dict[str, Any]:
    return {
        "items": {item.id: _item(excerpt, item) for item in excerpt.items},
        "withdrawn": _lines(excerpt.withdrawn),
        "results": _lines(excerpt.results),
    }


def _item(excerpt: LedgerExcerpt, item: Item) -> str | dict[str, Any]:
    """The user's own words stand bare, and anything else after its kind."""
    text = excerpt.line(item)
    if needs := item.requirement:
        shown = {"question": text, "meaning": needs.description, "allowed": needs.values, "only_for": needs.topic}
        now = {"now": item.answer.value} if item.answer else {}
        return {name: value for name, value in shown.items() if value} | {"type": needs.type} | now
    if item.checks and not item.declared:
        return f"[rule] {text}"
    if item.source.role == "analyst":
        return f"[your question] {text}"
    return text if item.kind in ("goal", "condition", "revision", "unsorted", "assent") else f"[{item.kind}] {text}"


def _lines(lines: tuple[Line, ...]) -> dict[str, str]:
    return {line.id: f"[{line.kind}] {line.text}" if line.kind in _MARKED else line.text for line in lines}


def _printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _printable(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_printable(inner) for inner in value]
    return printable(value) if isinstance(value, str) else value


@cache
def _instructions(parts: tuple[str, ...]) -> str:
    texts = tomllib.loads(prompt_path("analyst/json/form.toml").read_text("utf-8"))
    return "\n".join(texts[part] for part in ("always", *parts))


@cache
def _prompt(name: str) -> str:
    return prompt_path(f"analyst/json/{name}").read_text("utf-8")
