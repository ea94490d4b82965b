"""The analyst for small models: one closed question at a time, judged by the probability of each label.

Wherever the model is unsure, the reading taken is the one that cannot hurt: nothing is withdrawn, nothing is blocked,
and the replies that the user may mean stay in the prompt.
"""

from dataclasses import replace
from typing import Literal, TypeAlias

from cachetools import LRUCache

from givens.core.analysis.call_excerpt import CallExcerpt
from givens.core.analysis.excerpt import ReplyExcerpt, TurnExcerpt
from givens.core.analysis.proposals import Answer, Correction, Finding, Label, Pick, Proposal, ReplyProposal
from givens.core.gate.tool_calls import CallProposal
from givens.core.ledger.events import Intent
from givens.core.ledger.items import Item, SegmentKind, Shape
from givens.core.text.matching import clip, occurrences
from givens.core.text.segments import cut
from givens.llm.analyst.client import AnalystClient
from givens.llm.analyst.questions import missing
from givens.llm.analyst.questions.ask import Questions
from givens.llm.analyst.questions.corrections import find_corrections
from givens.llm.analyst.questions.sorting import SENTENCE, Purpose, Sorted, sort
from givens.service.ports import Call

Job: TypeAlias = Literal["series", "calls", "other"]
"""What standing instructions ask for: to convert one text after another, or to write function calls as text."""

_SURE = 0.8
ALONE, NOT_ALONE = 0.6, 0.3
"""Calibrated with `benchmarks/calibrate_questions.py`. Between the two, the history stays as it is."""
_CALLS = 0.4
_LOOKS_BACK = 0.4
_NEW_TOPIC = 0.9
_IS_A_PROBLEM = 0.2
_OFF_TOPIC = 0.6
_SEGMENTS_READ = 6
_REPLIES_KEPT = 6
_QUOTED_REPLY = 300
_KINDS: dict[Purpose, SegmentKind] = {"fact": "condition", "edit": "revision", "rule": "standing"}


class QuestionAnalyst:
    def __init__(self, client: AnalystClient) -> None:
        self._client = client
        self._jobs: LRUCache[tuple[str, str], Job] = LRUCache(256)

    async def read_turn(self, reading: TurnExcerpt, call: Call) -> Proposal:
        proposal = await self._read_segments(reading, call)
        return replace(proposal, reply=await self.read_reply(reading.reply, call)) if reading.reply else proposal

    async def _read_segments(self, reading: TurnExcerpt, call: Call) -> Proposal:
        ask = Questions(self._client, call)
        job = await self._job(ask, reading.system, call) if reading.system else "other"
        if job == "series":
            return _next_passage(reading)
        begun = any(item.source.role == "user" for item in reading.ledger.items)
        first = not begun and not reading.last_reply and not reading.ledger.in_series
        prose = [line for line in reading.segments if line.kind != "material"]
        # A request stands at one end of a long message. The middle stays unsorted, which loses nothing.
        ends = prose if len(prose) <= _SEGMENTS_READ else [*prose[:2], *prose[2 - _SEGMENTS_READ :]]
        segments = [await sort(ask, line, opening=first) for line in ends]
        only_states = all(segment.purpose == "fact" for segment in segments)
        if not first and only_states and await self._is_series(ask, reading, call):
            return _next_passage(reading)

        goal = "same" if first else await _goal(ask, reading, segments)
        opens = goal == "new" or (goal == "same" and not begun and reading.ledger.shape is None)
        in_a_problem = not opens and reading.ledger.shape == "problem"
        corrections = [] if opens else [found for s in segments for found in await find_corrections(ask, reading, s)]
        segments = [_as_corrected(segment, corrections, reading) for segment in segments]
        answers = await _answers(ask, reading, segments)
        correcting = {correction.segment for correction in corrections}
        only_corrects = corrections and all(
            s.purpose == "chat" or (s.plain and s.line.id in correcting) for s in segments
        )
        alone = (bool(only_corrects) or await _alone(ask, reading)) if in_a_problem else None
        if alone and all(segment.purpose in ("chat", "yes", "request") for segment in segments):
            segments = [Sorted(segment.line, "fact") for segment in segments]
        purposes = {segment.purpose for segment in segments}
        wants: Intent = "proceed" if "hurry" in purposes else "talk" if purposes == {"chat"} else "answer"
        stands_alone = alone if in_a_problem else all(segment.plain for segment in segments)
        # Within a goal, a request is taken to be about the last reply, which leaves the view as it is.
        kinds: dict[Purpose, SegmentKind] = {**_KINDS, "request": "goal" if opens else "remark"}
        if in_a_problem and alone is None:
            # A revision would end the problem for good.
            kinds["edit"] = "condition"
        # Only a problem's replies can be dropped unasked, so elsewhere it is enough to know of a look further back.
        in_doubt = wants != "talk" and not opens and not stands_alone
        meant = await _replies_meant(ask, reading, segments, last_too=alone is False) if in_doubt else ()
        shape = await _shape(ask, reading, job) if opens and wants != "talk" else None
        if alone is False and wants != "talk" and "edit" not in purposes and reading.ledger.attempted:
            shape = "dialogue"
        lacking = await missing.at_the_opening(ask, reading, segments, shape) if first and reading.may_block else ()
        # Whether a call has its arguments cannot be told from the user's words alone.
        if in_a_problem and reading.may_block and job != "calls":
            lacking = await missing.after_a_block(ask, reading)
        return Proposal(
            labels=tuple(Label(s.line.id, kinds.get(s.purpose, "remark")) for s in segments),
            goal=goal,
            wants=wants,
            corrections=tuple(corrections),
            answers=tuple(answers),
            picks=() if alone else tuple(_picks(reading, segments)),
            refers_to=meant,
            alone=alone,
            bare_corrections=tuple(correction.segment for correction in corrections),
            missing=lacking,
            shape=shape,
            off_topic=await _off_topic(ask, reading),
        )

    async def read_reply(self, reading: ReplyExcerpt, call: Call) -> ReplyProposal:
        """A reply says what it assumes at its start, and asks or offers in a question at its end."""
        ask = Questions(self._client, call)
        segments = cut(reading.reply)
        sentences = [segment.text for segment in segments if not segment.fenced]
        findings = []
        for sentence in dict.fromkeys((*sentences[:1], *sentences[-1:])):
            odds = await ask.odds("sentence", text=clip(sentence, SENTENCE))
            if odds["assumption"] >= _SURE:
                findings.append(Finding("assumption", sentence))
            elif odds["offer"] + odds["question"] >= _SURE:
                findings.append(Finding("offer" if odds["offer"] > odds["question"] else "question", sentence))
        only_asks = bool(findings) and [finding.kind for finding in findings] == ["question"] * len(segments)
        return ReplyProposal("talk" if only_asks else "attempt", tuple(findings))

    async def read_calls(self, reading: CallExcerpt, call: Call) -> CallProposal:
        ask, known = Questions(self._client, call), clip(reading.quotable, 8 * SENTENCE)
        odds = [
            await ask.odds("invented", known=known, argument=d.argument, value=d.value or "") for d in reading.doubts
        ]
        return CallProposal([index for index, odd in enumerate(odds) if odd["invented"] >= _SURE])

    async def _job(self, ask: Questions, instructions: str, call: Call) -> Job:
        key = call.model, clip(instructions, 2 * SENTENCE)
        if (known := self._jobs.get(key)) is None:
            odds = await ask.odds("series", text=key[1])
            is_series = odds["translate"] + odds["proofread"] >= _SURE
            known = self._jobs[key] = "series" if is_series else "calls" if odds["call"] >= _CALLS else "other"
        return known

    async def _is_series(self, ask: Questions, reading: TurnExcerpt, call: Call) -> bool:
        goal = _goal_text(reading)
        return reading.ledger.in_series or (goal is not None and await self._job(ask, goal, call) == "series")


def _as_corrected(segment: Sorted, corrections: list[Correction], reading: TurnExcerpt) -> Sorted:
    """A correction is a plain fact, unless it corrects an edit: then it needs the reply that it is about."""
    targets = {correction.item for correction in corrections if correction.segment == segment.line.id}
    if not targets:
        return segment
    of_an_edit = any(item.id in targets and item.kind == "revision" for item in reading.ledger.items)
    return Sorted(segment.line, "edit") if of_an_edit else Sorted(segment.line, "fact", plain=True)


def _goal_text(reading: TurnExcerpt) -> str | None:
    return next((item.text for item in reading.ledger.items if item.kind == "goal"), None)


def _next_passage(reading: TurnExcerpt) -> Proposal:
    return Proposal(tuple(Label(line.id, "material") for line in reading.segments), goal="next")


async def _goal(ask: Questions, reading: TurnExcerpt, segments: list[Sorted]) -> str:
    request = next((segment.line.text for segment in segments if segment.purpose == "request"), None)
    if request is None or (goal := _goal_text(reading)) is None:
        return "same"

    async def is_new(earlier: str) -> float:
        return (await ask.odds("topic", old=clip(earlier, SENTENCE), new=clip(request, SENTENCE)))["new"]

    if await is_new(goal) < _NEW_TOPIC:
        return "same"
    for other in reading.other_goals[:-4:-1]:
        if await is_new(other.text) < 1 - _SURE:
            return other.id
    return "new"


async def _alone(ask: Questions, reading: TurnExcerpt) -> bool | None:
    """The design's one question, in words that a small model can answer."""
    text = " ".join(line.text for line in reading.segments)
    task = _goal_text(reading) or ""
    odds = (await ask.odds("alone", task=clip(task, SENTENCE), text=clip(text, 2 * SENTENCE)))["detail"]
    return True if odds >= ALONE else False if odds < NOT_ALONE else None


async def _answers(ask: Questions, reading: TurnExcerpt, segments: list[Sorted]) -> list[Answer]:
    latest = max((line.turn for line in reading.segments), default=0)
    answers = []
    for item in (item for item in reading.ledger.items if item.status == "unconfirmed" and item.source.role != "user"):
        for segment in segments:
            if item.declared:
                value = await _value(ask, item, segment.line.text)
            else:
                value = "" if segment.purpose == "yes" and item.source.turn == latest - 1 else None
            if value is not None:
                answers.append(Answer(segment.line.id, item.id, value))
                break
    return answers


async def _value(ask: Questions, question: Item, text: str) -> str | None:
    """None unless `text` answers a declared prerequisite. The model has to show the words that do."""
    asked = {"question": clip(question.text, SENTENCE), "text": clip(text, SENTENCE)}
    words = (await ask.line("answers", 12, **asked)).strip('".')
    if not occurrences(words.casefold(), text.casefold()):
        return None
    wanted = question.requirement
    if wanted is None or (wanted.type == "text" and not wanted.values):
        return words
    named = [value for value in wanted.values if occurrences(value.casefold(), text.casefold())]
    form = ", ".join(wanted.values) or wanted.type
    return named[0] if len(named) == 1 else await ask.line("value", 12, **asked, form=form)


def _picks(reading: TurnExcerpt, segments: list[Sorted]) -> list[Pick]:
    """The model cannot say which words were chosen, so a yes is tied to the whole reply."""
    reply = reading.last_reply
    if reply is None:
        return []
    quote = reply.text if len(reply.text) <= _QUOTED_REPLY else ""
    return [Pick(segment.line.id, reply.id, quote) for segment in segments if segment.purpose == "yes"]


async def _replies_meant(
    ask: Questions, reading: TurnExcerpt, segments: list[Sorted], *, last_too: bool
) -> tuple[str, ...]:
    """The model cannot say which earlier reply a user looks back at, so then several are kept."""
    if reading.last_reply is None:
        return ()
    earlier = [*reading.replies[:1], *reading.replies[1:][-_REPLIES_KEPT:]]
    asking = [segment for segment in segments if segment.purpose in ("request", "edit")]
    for segment in asking if earlier else ():
        if (await ask.odds("version", text=clip(segment.line.text, SENTENCE)))["earlier"] >= _LOOKS_BACK:
            return tuple(line.id for line in (*earlier, reading.last_reply))
    return (reading.last_reply.id,) if last_too else ()


async def _shape(ask: Questions, reading: TurnExcerpt, job: Job) -> Shape:
    if job == "calls":
        return "problem"
    text = " ".join(line.text for line in reading.segments if line.kind != "material")
    return await shape_of(ask, text)


async def shape_of(ask: Questions, opening: str) -> Shape:
    odds = await ask.odds("shape", text=clip(opening, 2 * SENTENCE))
    # The model leans to `help`. A false problem loses nothing until a later turn is surely a detail of it.
    if odds["calculation"] + odds["code"] >= max(_IS_A_PROBLEM, odds["writing"]):
        return "problem"
    return "draft" if odds["writing"] >= _SURE else "dialogue"


async def _off_topic(ask: Questions, reading: TurnExcerpt) -> tuple[str, ...]:
    """A prerequisite holds unless neither the goal nor any of the new words is on its topic."""
    texts = [*filter(None, [_goal_text(reading)]), " ".join(line.text for line in reading.segments)]
    exempt = []
    for item in reading.ledger.items:
        if item.is_prerequisite and item.requirement and (topic := item.requirement.topic):
            odds = [await ask.odds("about", topic=topic, text=clip(text, SENTENCE)) for text in texts]
            exempt += [item.id] * all(odd["no"] >= _OFF_TOPIC for odd in odds)
    return tuple(exempt)
