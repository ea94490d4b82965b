"""The JSON that the analyst fills in, and how it is read. A broken entry is left out, and the rest still counts."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic_core import PydanticUseDefault

from givens.core.analysis import proposals
from givens.core.checks.check import parse_check
from givens.core.ledger.events import Intent
from givens.core.ledger.items import SegmentKind, Shape
from givens.service.errors import AnalystError

T = TypeVar("T")
F = TypeVar("F", bound="_Form")

_MAX_LENGTH = 100_000
_MAX_ENTRIES = 100
_STARTS_TRIED = 20
_LANGUAGE = re.compile(r"[a-z]{2,3}")


def _sound_entries(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    sound = []
    for entry in value[:_MAX_ENTRIES] if isinstance(value, list) else ():
        try:
            sound += handler([entry])
        except ValidationError:
            continue
    return sound


def _or_default(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    try:
        return handler(value)
    except ValidationError:
        raise PydanticUseDefault from None


def _as_text(value: Any) -> Any:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else value


Lenient = Annotated[T, WrapValidator(_or_default)]
Entries = Annotated[list[T], WrapValidator(_sound_entries)]
Text = Annotated[str, BeforeValidator(_as_text)]


class _Form(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Label(_Form):
    segment: str
    kind: SegmentKind | Literal["correction"]


class Correction(_Form):
    segment: str
    item: str
    old: Text
    new: Text = ""


class Answer(_Form):
    segment: str
    item: str
    value: Text = ""
    quote: Text = ""


class Pick(_Form):
    segment: str
    reply: str
    quote: Text = ""


class Link(_Form):
    segment: str
    target: str


class Missing(_Form):
    question: str
    item: Text = ""


class Finding(_Form):
    kind: Literal["assumption", "offer", "question"]
    quote: str
    text: Text = ""


class Break(_Form):
    item: str
    quote: str


class Result(_Form):
    quote: str
    depends_on: list[str]
    replaces: Text = ""


class ReplyForm(_Form):
    kind: Lenient[Literal["attempt", "talk", "report"]] = "attempt"
    findings: Entries[Finding] = []
    breaks: Entries[Break] = []
    unmet: Entries[str] = []
    results: Entries[Result] = []

    def about_the_reply(self) -> proposals.ReplyProposal:
        return proposals.ReplyProposal(
            self.kind,
            tuple(proposals.Finding(x.kind, x.quote, x.text) for x in self.findings),
            tuple(proposals.Result(x.quote, tuple(x.depends_on), x.replaces or None) for x in self.results),
            breaks=tuple(proposals.Break(x.item, x.quote) for x in self.breaks),
            unmet=tuple(self.unmet),
            knows_reports=True,
        )


def _pairs(labels: Any) -> Any:
    return [{"segment": id_, "kind": kind} for id_, kind in labels.items()] if isinstance(labels, dict) else labels


class TurnForm(ReplyForm):
    """The reply's fields count only where the turn is read together with it."""

    labels: Annotated[Entries[Label], BeforeValidator(_pairs)] = []
    shape: Lenient[Shape | None] = None
    off_topic: Entries[str] = []
    goal: Lenient[str] = "same"
    wants: Lenient[Intent] = "answer"
    corrections: Entries[Correction] = []
    answers: Entries[Answer] = []
    picks: Entries[Pick] = []
    reinstates: Entries[Link] = []
    repeats: Entries[Link] = []
    refers_to: Entries[str] = []
    countable: Entries[str] = []
    binds: Entries[str] = []
    alone: Lenient[bool | None] = None
    missing: Entries[Annotated[Missing, BeforeValidator(lambda x: {"question": x} if isinstance(x, str) else x)]] = []
    language: Lenient[str] = ""

    def proposal(self) -> proposals.Proposal:
        language = self.language.lower().partition("-")[0]
        return proposals.Proposal(
            labels=tuple(
                proposals.Label(x.segment, "condition" if x.kind == "correction" else x.kind) for x in self.labels
            ),
            bare_corrections=tuple(x.segment for x in self.labels if x.kind == "correction"),
            goal=self.goal,
            wants=self.wants,
            corrections=tuple(
                proposals.Correction(x.segment, x.item, None if x.old == "*" else x.old, x.new or None)
                for x in self.corrections
            ),
            answers=tuple(proposals.Answer(x.segment, x.item, x.value, x.quote) for x in self.answers),
            picks=tuple(proposals.Pick(x.segment, x.reply, x.quote) for x in self.picks),
            reinstates=tuple(proposals.Link(x.segment, x.target) for x in self.reinstates),
            repeats=tuple(proposals.Link(x.segment, x.target) for x in self.repeats),
            refers_to=tuple(self.refers_to),
            alone=self.alone,
            binds=tuple(self.binds),
            missing=tuple(proposals.Missing(x.question, x.item or None) for x in self.missing),
            language=language if _LANGUAGE.fullmatch(language) else None,
            shape=self.shape,
            off_topic=tuple(self.off_topic),
        )


def _rule(given: Any) -> proposals.Rule:
    if not (isinstance(given, dict) and isinstance(segment := given.get("segment"), str)):
        raise ValueError("a check names no segment")
    return proposals.Rule(segment, parse_check({name: value for name, value in given.items() if name != "segment"}))


class ChecksForm(_Form):
    checks: Entries[Annotated[proposals.Rule, PlainValidator(_rule)]] = []


class CallForm(_Form):
    invented: Entries[int] = []
    withdrawn: Entries[int] = []
    fine: Entries[int] = []
    reads: Entries[str] = []
    sources: dict[int, str] = {}
    questions: dict[int, str] = {}


def read_form(form: type[F], text: str) -> F:
    """Small servers ignore the schema, put the JSON in a fence, or reason before it."""
    for value in _objects(text[-_MAX_LENGTH:]):
        # Most fields are optional, so any object would pass. In a form that was cut off, that would be an inner one.
        if value and not (value.keys() & form.model_fields.keys() and not value.keys() & {"quote", "segment"}):
            continue
        try:
            return form.model_validate(value)
        except ValidationError:
            continue
    raise AnalystError("invalid", "the reply holds no JSON of the form asked for")


def _objects(text: str) -> Iterator[Any]:
    decoder, at = json.JSONDecoder(strict=False), 0
    for _ in range(_STARTS_TRIED):
        if (at := text.find("{", at)) < 0:
            return
        try:
            value, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError):
            at += 1
        else:
            yield value
