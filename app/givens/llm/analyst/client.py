"""Put a request to the analyst's model, and learn what its server accepts."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cachetools import TTLCache

from givens.core.chat.messages import Message, spoken_text, text_of, tokens_in
from givens.llm.capabilities import WINDOW_FULL, Capabilities, Question
from givens.llm.completions import Completions, RejectedError
from givens.service.errors import AnalystError, RefusedError
from givens.service.log import log
from givens.service.ports import Call
from givens.service.records import Usage
from givens.settings.providers import NamedModel

# What was learned from one odd refusal should not last for ever.
_REMEMBERED_SECONDS = 3600
_BAD_REQUEST = (400, 422, 501)
_ROOM = 4
"""A form that was cut off gets this many times its limit."""
_SMALLEST_WINDOW = 1000
_MOST_OVERESTIMATE = 2.5
_PADDING = " ." * 16
_TELLING_WORD = re.compile(r"\w{4,}|\d+|[^\W\x00-\x7f]+")
_OPENS_THINKING = re.compile(r"\s*(<think|<\|channel|\[think)", re.IGNORECASE)

_ADVICE = {
    "analyst_window_too_small": (
        "The analyst's prompt and reply do not fit its server's window. Give the model 8,192 tokens or more: "
        "OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp, --max-model-len for vLLM."
    ),
    "analyst_thinks_first": (
        "The analyst's model thinks before it answers, so each call is slow, and the style `questions` makes many. "
        "Set analyst_model to one that does not, or use the style `json` and raise analyst_timeout."
    ),
    "analyst_effort_refused": "The analyst's server refuses the value of analyst_reasoning_effort, so none is sent.",
}


class AnalystClient:
    def __init__(
        self,
        completions: Completions,
        model: str | None,
        effort: str | None = None,
        models: Mapping[str, NamedModel] | None = None,
    ) -> None:
        self._completions, self._model, self._effort, self._models = completions, model, effort, models or {}
        # By key too, so that what one caller's account is refused changes nothing for the others.
        self._learned: TTLCache[int, Capabilities] = TTLCache(10_000, _REMEMBERED_SECONDS)
        self.advice: TTLCache[tuple[str, str], str] = TTLCache(1000, _REMEMBERED_SECONDS)
        """What the operator was lately told to set, by model and log event."""

    async def ask(
        self,
        messages: list[Message],
        call: Call,
        max_tokens: int,
        *,
        json_object: bool = False,
        logprobs: bool = False,
    ) -> dict[str, Any]:
        """The reply's first choice. `json_object` asks for JSON of any shape, where the server has a way to."""
        model = call.analyst_model = self._model or call.model
        question = Question(messages, max_tokens, json_object, logprobs)
        known_to_think = self._capabilities(model, call).thinks
        choice = await self._answer(model, question, call)
        if not _is_cut_off(choice):
            return choice
        if _was_thinking(choice) and not known_to_think:
            self._remember(model, call, self._capabilities(model, call).thinking())
            self._advise(model, "analyst_thinks_first")
        elif json_object:
            question = replace(question, max_tokens=max_tokens * _ROOM)
        else:
            return choice
        choice = await self._answer(model, question, call)
        if _is_cut_off(choice) and (json_object or _was_thinking(choice)):
            raise AnalystError("invalid", "the reply was cut off by the token limit, also with more room")
        return choice

    async def _answer(self, model: str, question: Question, call: Call) -> dict[str, Any]:
        """Only a refusal that names a field is remembered. Any other may be about this request's text alone."""
        takes = learned = known = self._capabilities(model, call)
        while True:
            sent = takes.fields(question)
            try:
                choice = await self._send(model, sent, call)
            except RejectedError as error:
                if error.upstream_status not in _BAD_REQUEST:
                    raise AnalystError("unavailable", _without_quotes(str(error), question.messages)) from error
                if WINDOW_FULL.search(error.complaint):
                    self._advise(model, "analyst_window_too_small")
                    # Some servers count the limit on the reply against the window.
                    simpler = replace(takes, cap=None) if takes.cap else None
                # The message first: the rest of the body may repeat every field of the request.
                elif simpler := takes.without_named(sent, str(error)) or takes.without_named(sent, error.complaint):
                    learned = simpler if learned is takes else learned
                else:
                    simpler = takes.plainer(sent)
                if simpler is None:
                    raise AnalystError("unavailable", _without_quotes(str(error), question.messages)) from error
                takes = simpler
            except RefusedError as error:
                cause = error.code == "upstream_invalid"
                raise AnalystError("invalid" if cause else "unavailable", str(error)) from error
            else:
                if learned != known:
                    self._remember(model, call, learned)
                if self._effort and not learned.efforts:
                    self._advise(model, "analyst_effort_refused")
                return choice

    async def _send(self, model: str, fields: dict[str, Any], call: Call) -> dict[str, Any]:
        """Ollama silently cuts a prompt to its window, or to half of it. Only its count of tokens gives that away."""
        choice, usage = await self._counted(model, fields, call)
        if usage.prompt < _SMALLEST_WINDOW:
            return choice
        estimate = tokens_in(fields["messages"])
        cut = estimate > usage.prompt * _MOST_OVERESTIMATE
        if not cut and _is_window_size(usage.prompt):
            # It may have that length by chance. If so, a longer one counts as longer.
            *before, last = fields["messages"]
            longer = fields | {"messages": [*before, last | {"content": text_of(last) + _PADDING}]}
            cut = (await self._counted(model, longer, call))[1].prompt <= usage.prompt + 1
        if cut or (_is_cut_off(choice) and _is_window_size(usage.prompt + usage.completion)):
            self._advise(model, "analyst_window_too_small")
        if cut:
            raise AnalystError("invalid", f"its server cut the prompt to {usage.prompt} tokens")
        return choice

    async def _counted(self, model: str, fields: dict[str, Any], call: Call) -> tuple[dict[str, Any], Usage]:
        # Several questions of one call can be in flight, and this one's tokens are needed apart.
        own = call.afresh()
        try:
            return await self._completions.choice({"model": model} | fields, own, "analyst"), own.usage
        finally:
            call.usage += own.usage

    def _capabilities(self, model: str, call: Call) -> Capabilities:
        if known := self._learned.get(hash((model, call.provider_key))):
            return known
        named = self._models.get(model)
        return Capabilities.of(named.listed_as(model) if named else model, self._effort)

    def _remember(self, model: str, call: Call, takes: Capabilities) -> None:
        self._learned[hash((model, call.provider_key))] = takes

    def _advise(self, model: str, event: str) -> None:
        if (model, event) not in self.advice:
            self.advice[model, event] = _ADVICE[event]
            log.warning(event, model=model, advice=_ADVICE[event])


def _without_quotes(message: str, sent: list[Message]) -> str:
    """A provider's reason goes into the log, and may quote the user. The instructions' words are nobody's."""
    own, shown = " ".join(map(text_of, sent[:-1])).casefold(), text_of(sent[-1]).casefold()
    status, colon, reason = message.partition(": ")

    def hidden(word: re.Match[str]) -> str:
        return "…" if word[0].casefold() in shown and word[0].casefold() not in own else word[0]

    return status + colon + _TELLING_WORD.sub(hidden, reason)


def _is_cut_off(choice: dict[str, Any]) -> bool:
    return choice.get("finish_reason") == "length"


def _was_thinking(choice: dict[str, Any]) -> bool:
    message = choice["message"]
    if message.get("reasoning_content") or message.get("reasoning") or _OPENS_THINKING.match(text_of(message)):
        return True
    match choice.get("logprobs"):
        case {"content": [{"token": str(first)}, *_]}:
            return bool(_OPENS_THINKING.match(first))
    return not spoken_text(message)


def _is_window_size(tokens: int) -> bool:
    return abs(tokens - round(tokens / 1024) * 1024) <= 4
