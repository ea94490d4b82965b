"""Answer each changed turn with and without Givens, and have a model compare the answers blind, in both orders."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from random import Random
from typing import Any

from rich.console import Console

from givens.core.chat.messages import Message, attachments_of, calls_of, spoken_text, text_of
from givens.core.resources import prompt_path
from givens.core.text.jsontext import dumps
from givens.evals.calls import CachedUpstream
from givens.evals.harness import Job, work
from givens.evals.replay.replayed import Comparison, Played, Replayed
from givens.llm.completions import Completions
from givens.service.errors import RefusedError
from givens.service.ports import Call

_VERDICT = re.compile(r"(?:verdict\W*?[:=]|\A(?=\W*\w+\W*\Z))\W*(?:answer[ _]|a (?=tie))?(a|b|tie)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Judge:
    """Its jobs are shuffled, so that not even the order of the requests tells which side is which."""

    model: str
    upstream: CachedUpstream
    max_tokens: int | None = None

    async def compare(self, played: Sequence[Played], concurrency: int, console: Console) -> None:
        """Gives each changed turn its comparison."""
        changed = [turn for one in played for turn in one.turns if turn.changed]
        await work("Answering", self._answering(changed), concurrency, console)
        await work("Judging", self._judging(changed), concurrency, console)

    def _answering(self, turns: Sequence[Replayed]) -> list[Job]:
        jobs: list[Job] = []
        for number, turn in enumerate(turns):
            turn.comparison = Comparison(with_givens=turn.spoken or "")
            sides = (False, True) if turn.spoken is None else (False,)
            jobs += [partial(self._answer, turn, f"answer-{number}-{ours}", ours=ours) for ours in sides]
        return _shuffled(jobs)

    def _judging(self, turns: Sequence[Replayed]) -> list[Job]:
        """Two answers that are the same are a tie, and need no judge."""
        jobs: list[Job] = [
            partial(self._judge, turn, f"verdict-{number}-{first}", ours_first=first)
            for number, turn in enumerate(turns)
            if (pair := turn.comparison) and not pair.failure and pair.with_givens != pair.without
            for first in (True, False)
        ]
        return _shuffled(jobs)

    async def _answer(self, turn: Replayed, session: str, *, ours: bool) -> None:
        chat, pair = turn.logged.chat, turn.comparison
        assert pair is not None
        options = chat.options | {"model": chat.model}
        if self.max_tokens:
            options["max_completion_tokens" if "max_completion_tokens" in options else "max_tokens"] = self.max_tokens
        if ours:
            options |= turn.override
            pair.with_givens = await self._ask(turn.sent, options, session, pair)
        else:
            pair.without = await self._ask(chat.messages, options, session, pair)

    async def _judge(self, turn: Replayed, session: str, *, ours_first: bool) -> None:
        chat, pair = turn.logged.chat, turn.comparison
        assert pair is not None
        a, b = (pair.with_givens, pair.without) if ours_first else (pair.without, pair.with_givens)
        tools = {"tools": chat.tools} if chat.tools else {}
        # As JSON, nothing in the conversation can pass for a part of the instructions, or for the other answer.
        shown = dumps(tools | {"conversation": list(map(_shown, chat.messages)), "answer_a": a, "answer_b": b})
        messages = [{"role": "system", "content": _prompt("judge")}, {"role": "user", "content": shown.decode()}]
        reply = await self._ask(messages, {"model": self.model}, session, pair)
        if not (pair.failure or _VERDICT.search(reply)):
            messages += [
                {"role": "assistant", "content": reply or "…"},
                {"role": "user", "content": _prompt("verdict")},
            ]
            again = await self._ask(messages, {"model": self.model}, session, pair)
            reply = again if _VERDICT.search(again) else reply
        if not (verdicts := _VERDICT.findall(reply)):
            pair.failure = pair.failure or "The judge's reply holds no verdict."
            return
        ours = "a" if ours_first else "b"
        at = 0 if ours_first else len(pair.scores)
        pair.scores.insert(at, {ours: 1, "tie": 0}.get(verdicts[-1].lower(), -1))
        pair.reasons.insert(at, f"With Givens as {ours.upper()}: {reply}")

    async def _ask(self, messages: Sequence[Message], options: dict[str, Any], session: str, pair: Comparison) -> str:
        try:
            return await Completions(self.upstream).answer(messages, options, Call(session, options["model"]))
        except RefusedError as error:
            pair.failure = self.upstream.complaint(session) or str(error)
            return ""
        finally:
            self.upstream.take(session)


def _shown(message: Message) -> dict[str, Any]:
    shown = {
        "role": message["role"],
        "name": message.get("name"),
        "text": spoken_text(message) if message["role"] == "assistant" else text_of(message),
        "attachments": [part["type"] for part in attachments_of(message)],
        "tool_calls": [call.get("function") or call.get("custom") for call in calls_of(message)],
    }
    return {name: value for name, value in shown.items() if value}


def _shuffled(jobs: list[Job]) -> list[Job]:
    return Random(0).sample(jobs, len(jobs))


@cache
def _prompt(name: str) -> str:
    return prompt_path(f"replay/{name}.md").read_text("utf-8")
