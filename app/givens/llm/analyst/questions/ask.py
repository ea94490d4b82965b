"""Closed questions, from `prompts/analyst/questions/`. Their worked examples stay in a server's prefix cache."""

import math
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
        choice = await self._client.ask(question.messages(values), self._call, 1, logprobs=True)
        mass = dict.fromkeys(question.labels, 0.0)
        for token, probability in _first_tokens(choice):
            word = token.strip().strip('".*').casefold()
            # A label can be longer than a token.
            matches = [label for label in mass if word == label or (len(word) > 1 and label.startswith(word))]
            if len(matches) == 1:
                mass[matches[0]] += probability
        total = sum(mass.values())
        if not total > _MIN_MASS:
            raise AnalystError("invalid", "the reply is none of the labels")
        return {label: value / total for label, value in mass.items()}

    async def line(self, name: str, max_tokens: int, /, **values: str) -> str:
        choice = await self._client.ask(_load(name).messages(values), self._call, max_tokens)
        return spoken_text(choice["message"]).partition("\n")[0].strip()


def _first_tokens(choice: dict[str, Any]) -> list[tuple[str, float]]:
    try:
        ranked = [
            (str(top["token"]), math.exp(top["logprob"])) for top in choice["logprobs"]["content"][0]["top_logprobs"]
        ]
    except (LookupError, TypeError, OverflowError):
        ranked = []
    return ranked or [(spoken_text(choice["message"]).partition(" ")[0], 1.0)]


@cache
def _load(name: str) -> _Question:
    return _Question.model_validate(tomllib.loads(prompt_path(f"analyst/questions/{name}.toml").read_text("utf-8")))
