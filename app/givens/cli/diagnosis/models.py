"""Try the answering model and the analyst, as a client of a proxy would."""

import time
import tomllib
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import structlog
from structlog.typing import EventDict

from givens.cli.diagnosis.findings import Finding
from givens.cli.diagnosis.trials import tell_apart
from givens.cli.terminal.client import Client, Conversation, Json, Reply
from givens.core.resources import prompt_path
from givens.formats import sse
from givens.service.errors import RefusedError
from givens.settings import Settings

_REPLY_TOKENS = 2000
"""Enough for a model that thinks first."""
_ADVICE = {
    401: "Set OPENAI_API_KEY (ANTHROPIC_API_KEY for Anthropic) to the upstream's key, or set upstream_key.",
    403: "Check that the key may use this model.",
    404: "Check --model, and that `upstream` is a base URL such as http://localhost:11434/v1.",
    429: "The key is past its rate limit or out of credit.",
    502: "Check `upstream`, and that its server is running.",
    504: "Check that the server is not overloaded or still loading the model.",
}


class ModelChecks:
    """`settings` are the user's own. The proxy behind `client` is more patient than they may be."""

    def __init__(self, client: Client, model: str, settings: Settings) -> None:
        self._client, self._model, self._settings = client, model, settings
        self._script = tomllib.loads(prompt_path("doctor.toml").read_text("utf-8"))
        self._problem = Conversation(client, model, sampling={"max_tokens": _REPLY_TOKENS})
        self._warnings: list[EventDict] = []

    async def run(self) -> AsyncIterator[Finding]:
        structlog.configure(processors=[self._collect], wrapper_class=structlog.make_filtering_bound_logger("warning"))
        yield (first := await _guarded("Stream", self._stream))
        trials = partial(tell_apart, client=self._client, model=self._model, trials=self._script["trials"])
        checks: dict[str, Callable[[str], Awaitable[Finding]]] = {
            "Tool call": self._tool_call,
            "Analyst": self._analyst,
            "Restart": self._restart,
            "Judgement": trials,
        }
        for subject, check in checks.items():
            if first.verdict == "fail":
                yield Finding(subject, "skip", "It needs an upstream that answers.")
            else:
                yield await _guarded(subject, check)
        for warning in self._warnings:
            if "advice" in warning:
                yield Finding("Analyst", "warn", warning["advice"])

    def _collect(self, _logger: object, _level: str, event: EventDict) -> EventDict:
        self._warnings.append(event)
        raise structlog.DropEvent

    async def _stream(self, subject: str) -> Finding:
        talk = Conversation(self._client, self._model, None, {"x-givens-mode": "off"}, self._problem.sampling)
        started, reply = time.perf_counter(), Reply()
        arrivals = [time.perf_counter() - started async for piece in talk.say(self._script["stream"], reply) if piece]
        if not arrivals:
            return Finding(subject, "fail", f"{self._model} sent no text.", "Check that it is a chat model.")
        detail = f"{self._model} began after {arrivals[0]:.1f} s"
        if len(arrivals) == 1:
            return Finding(subject, "warn", f"{detail}, and sent all in one piece.", "Its server may not stream.")
        return Finding(subject, "ok", f"{detail}, and sent {len(arrivals)} pieces.")

    async def _tool_call(self, subject: str) -> Finding:
        """The call goes back with its result, which is where providers check their signatures."""
        messages, advice = [{"role": "user", "content": self._script["tool_request"]}], "Only apps with tools need it."
        try:
            said = await self._complete(messages)
            if not (calls := said.get("tool_calls")):
                return Finding(subject, "warn", f"{self._model} was given a tool and did not call it.", advice)
            result = {"role": "tool", "content": self._script["tool_result"]}
            await self._complete([*messages, said, *(result | {"tool_call_id": call.get("id")} for call in calls)])
        except RefusedError as error:
            return Finding(subject, "warn", str(error), advice)
        return Finding(subject, "ok", f"{self._model} called a tool, and took its result.")

    async def _complete(self, messages: list[Json]) -> Json:
        tools = [{"type": "function", "function": self._script["tool"]}]
        body = {"model": self._model, "messages": messages, "tools": tools} | self._problem.sampling
        async with self._client.request("/v1/chat/completions", body, {"x-givens-mode": "off"}) as response:
            match sse.payload_of((await response.read()).lstrip()):
                case {"choices": [{"message": dict(message)}, *_]}:
                    return message
        raise RefusedError(502, "upstream_invalid", "The upstream's answer is not a chat completion.")

    async def _analyst(self, subject: str) -> Finding:
        name, style = self._settings.analyst_model or self._model, self._settings.style_for(self._model)
        if (reply := await self._say("problem")).degraded:
            return self._unread(subject, reply)
        seconds = (await self._problem.read("turns"))["turns"][0]["added_ms"] / 1000
        detail = f"{name} read a turn in {seconds:.1f} s, in the style `{style}`."
        if seconds > self._settings.analyst_timeout:
            advice = f"Set analyst_timeout to {seconds * 2:.0f} or more, or analyst_model to a faster model."
            return Finding(subject, "fail", detail, advice)
        is_small = self._settings.analyst_model or style == "questions"
        advice = "" if is_small else "Set analyst_model to a smaller model to lower the bill."
        return Finding(subject, "ok", detail, advice)

    async def _restart(self, subject: str) -> Finding:
        # It is asked for, so that the provider is shown a brief even if the analyst misses the correction.
        async with self._client.request(f"/api/sessions/{self._problem.session}/restart", {}):
            pass
        reply = await self._say("correction")
        if reply.action != "restart" or not reply.text:
            return Finding(subject, "fail", f"{self._model} gave no answer to a brief.")
        detail = f"{self._model} answered a brief"
        withdrawn = (await self._problem.read("ledger"))["withdrawn"]
        if reply.degraded or not any(self._script["withdrawn"] in item["text"] for item in withdrawn):
            advice = "Set analyst_model to a more capable model, or try the other analyst_style."
            return Finding(subject, "warn", f"{detail}, but the analyst missed a plain correction.", advice)
        return Finding(subject, "ok", f"{detail}, in which the analyst had applied a correction.")

    async def _say(self, line: str) -> Reply:
        async for _ in self._problem.say(self._script[line], reply := Reply()):
            pass
        return reply

    def _unread(self, subject: str, reply: Reply) -> Finding:
        reasons = (warning.get("detail") for warning in self._warnings if warning["event"] == "analyst_failed")
        advice = "Check analyst_model, and that its key may use it."
        if "invalid" in reply.degraded:
            other = "questions" if self._settings.style_for(self._model) == "json" else "json"
            advice = f"Set analyst_style to `{other}`, or analyst_model to a more capable model."
        elif "timeout" in reply.degraded:
            advice = "Set analyst_model to a faster model."
        return Finding(subject, "fail", f"The turn was not read: {next(reasons, None) or reply.degraded}", advice)


async def _guarded(subject: str, check: Callable[[str], Awaitable[Finding]]) -> Finding:
    try:
        return await check(subject)
    except RefusedError as error:
        return Finding(subject, "fail", str(error).partition(" (A provider's key")[0], _ADVICE.get(error.status, ""))
