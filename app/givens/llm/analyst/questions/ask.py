"""Closed questions, from `prompts/analyst/questions/`. Their worked examples stay in a server's prefix cache."""

import math
import re
import tomllib
from functools import cache
from string import Template
from typing import Any

from pydantic import BaseModel

from givens.core.chat.messages import Message, spoken_text
from givens.core.resources import prompt_path
from givens.core.text.jsontext import printable
from givens.llm.analyst.client import AnalystClient
from givens.service.errors import AnalystError
from givens.service.ports import Call

_MIN_MASS = 0.05
"""With less than this on all labels together, the model has not understood the question."""
_SENTENCE_TOKENS = 16


class _Question(BaseModel):
    instruction: str
    template: str
    labels: list[str] = []
    examples: list[tuple[str, str]]

    def messages(self, values: dict[str, str]) -> list[Message]:
        messages = [{"role": "system", "content": self.instruction}]
        for asked, answer in self.examples:
            messages += ({"role": "user", "content": asked}, {"role": "assistant", "content": answer})
        lines = {name: printable(" ".join(value.split())) for name, value in values.items()}
        return [*messages, {"role": "user", "content": Template(self.template).substitute(lines)}]


class Questions:
    def __init__(self, client: AnalystClient, call: Call) -> None:
        self._client, self._call = client, call

    async def odds(self, name: str, /, **values: str) -> dict[str, float]:
        """The probability of each label. Where the server gives no log probabilities, its one answer counts as sure."""
        question = _load(name)
        messages = question.messages(values)
        choice = await self._client.ask(messages, self._call, 1, logprobs=True)
        ranked = _first_tokens(choice)
        mass = _mass(question.labels, ranked or _said(question.labels, choice))
        if not (ranked or any(mass.values())) and choice.get("finish_reason") == "length":
            # The one token was not the label but what leads up to it, such as a quotation mark.
            choice = await self._client.ask(messages, self._call, _SENTENCE_TOKENS)
            mass = _mass(question.labels, _said(question.labels, choice))
        total = sum(mass.values())
        if not total > _MIN_MASS:
            why = "" if ranked else ", and the server gives no log probabilities: set analyst_style to `json`"
            raise AnalystError("invalid", f"the reply is none of the labels{why}")
        return {label: value / total for label, value in mass.items()}

    async def line(self, name: str, max_tokens: int, /, **values: str) -> str:
        choice = await self._client.ask(_load(name).messages(values), self._call, max_tokens)
        return spoken_text(choice["message"]).partition("\n")[0].strip()


def _mass(labels: list[str], tokens: list[tuple[str, float]]) -> dict[str, float]:
    mass = dict.fromkeys(labels, 0.0)
    for token, probability in tokens:
        word = token.strip().strip('".*').casefold()
        # A label can be longer than a token.
        matches = [label for label in mass if word == label or (len(word) > 1 and label.startswith(word))]
        if len(matches) == 1:
            mass[matches[0]] += probability
    return mass


def _first_tokens(choice: dict[str, Any]) -> list[tuple[str, float]]:
    try:
        return [
            (str(top["token"]), math.exp(top["logprob"])) for top in choice["logprobs"]["content"][0]["top_logprobs"]
        ]
    except (LookupError, TypeError, OverflowError):
        return []


def _said(labels: list[str], choice: dict[str, Any]) -> list[tuple[str, float]]:
    """The reply's first word, or else the only label that it mentions."""
    words = re.findall(r"\w+", spoken_text(choice["message"]).casefold())
    mentioned = set(words) & set(labels)
    return [(word, 1.0) for word in (mentioned if len(mentioned) == 1 else words[:1])]


@cache
def _load(name: str) -> _Question:
    return _Question.model_validate(tomllib.loads(prompt_path(f"analyst/questions/{name}.toml").read_text("utf-8")))
