"""Whatever a stand-in accepts directly, it accepts through Givens: for every action, and across every bridge.

Each seed makes a conversation with every kind of turn, in an order of its own, and with tool loops, images, names,
system messages and cache marks strewn over it. `CONVERSATIONS=50 pytest …` tries more seeds.
"""

import json
import os
from collections import deque
from dataclasses import dataclass
from itertools import chain
from random import Random
from types import SimpleNamespace

import pytest

from givens.llm import litellm_client
from tests.support.speakers import ChainedSpeaker, MessagesSpeaker, ResponsesSpeaker
from tests.support.strict.clients import EchoingChatSpeaker, image_data, image_for, say, text_for
from tests.support.strict.servers import Anthropic, Azure, DeepSeek, Gemini, Ollama, OpenAI
from tests.support.upstream import CHAT, calling, turn

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")

SPEAKERS = {
    "chat": EchoingChatSpeaker,
    "responses": ResponsesSpeaker,
    "chained": ChainedSpeaker,
    "messages": MessagesSpeaker,
}
WAYS = [
    *(
        (provider, name)
        for provider in (OpenAI, Anthropic, Gemini, DeepSeek, Ollama)
        for name in ("chat", "responses", "messages")
    ),
    *((provider, "chained") for provider in (OpenAI, DeepSeek)),
    *((Azure, name) for name in ("chat", "responses")),
]
_SEEDS = range(int(os.environ.get("CONVERSATIONS", "1")))
_STRICTEST = [(Anthropic, "messages", 1), (Anthropic, "chat", 2), (OpenAI, "responses", 1), (DeepSeek, "chat", 1)]
CASES = list(dict.fromkeys([*((*way, seed) for seed in _SEEDS for way in WAYS), *_STRICTEST]))
EXPECTED = {
    "restart": ("restart", "requested"),
    "block": ("block", "prerequisites"),
    "recap": ("recap", "requested"),
    "off": ("pass", "bypass"),
}


@dataclass(frozen=True)
class Turn:
    kind: str
    number: int
    rounds: tuple[int, ...]
    """How many calls each step of its tool loop has."""
    extras: frozenset[str]

    @property
    def text(self):
        texts = {"opening": "Book rooms for 4 guests.", "correction": "Sorry, 6 guests.", "recap": "What do you know?"}
        return texts.get(self.kind, f"Go on with step {'abcdefghijkl'[self.number]}.")

    @property
    def has_image(self):
        """With one, a turn is more than a request for a recap, and the scripted analyst's correction misses."""
        return "image" in self.extras and self.kind not in ("recap", "correction")

    @property
    def replies(self):
        for step, count in enumerate(self.rounds):
            calls = [
                calling("book", f"call_{self.number}_{step}_{n}", city="Oslo")["tool_calls"][0] for n in range(count)
            ]
            yield {
                "role": "assistant",
                "content": "One moment." if "chatty" in self.extras else None,
                "tool_calls": calls,
            }
        yield f"Done with turn {self.number}."


def conversation(seed):
    chance = Random(seed)
    # The reminder of a breach comes a turn late, and the end of a block is a restart.
    stretches = [("correction", "talk"), ("block", "talk"), ("restart",), ("recap",), ("off",)]
    kinds = ["opening", *chain.from_iterable(chance.sample(stretches, len(stretches))), "talk"]
    extras = ("image", "name", "system", "effort", "marks", "screenshot", "chatty")
    return [
        Turn(
            kind,
            number,
            () if kind in ("block", "recap") else tuple(chance.choices((1, 2), k=chance.choice((0, 0, 1, 2)))),
            frozenset(extra for extra in extras if chance.random() < 0.35),
        )
        for number, kind in enumerate(kinds)
    ]


class Readings(deque):
    """The analyst goes by the text, since a turn may be read late or together with others."""

    def __bool__(self):
        return True

    def popleft(self):
        return self._read

    def _read(self, shown):
        texts = list(shown["segments"].values())
        kinds = ["goal" if "Book" in text else "condition" if "Sorry" in text else "remark" for text in texts]
        corrects = [("4 guests", "4", "6")] if "Sorry" in texts[-1] else []
        wants = "recap" if "know?" in texts[-1] else "answer"
        return turn(*kinds, corrects=corrects, wants=wants)(shown)


class Breaches(Readings):
    """The first reply after the correction goes against it."""

    def _read(self, shown):
        corrected = [id_ for id_, text in shown.get("items", {}).items() if "Sorry" in text]
        if self.maxlen == len(self) or not corrected:
            return {}
        self.append(None)
        return {"breaks": [{"item": corrected[0], "quote": shown["reply"]}]}


async def play(user, turns, proxy=None):
    """Yields each turn once its first request is answered."""
    for step in turns:
        user.upstream.replies.clear()
        user.upstream.replies.extend(step.replies)
        user.options["extra_headers"] = {"x-givens-mode": "off"} if step.kind == "off" else {}
        if proxy and step.kind == "restart":
            await proxy.request("POST", "/api/sessions/chat/restart")
        if proxy and step.kind == "block":
            question = {"status": "unconfirmed", "text": "Which night?", "blocking": True}
            item = (await proxy.request("POST", "/api/sessions/chat/items", question)).json
        content = [text_for(user, step.text), image_for(user, step.number)] if step.has_image else step.text
        await say(user, content, step.extras, f"Rule {step.number}.")
        yield step
        if proxy and step.kind == "block":
            await proxy.request("PATCH", f"/api/sessions/chat/items/{item['id']}", {"status": "withdrawn"})
        while user.calls:
            shown = "screenshot" in step.extras and user.path != CHAT
            await user.answer_calls([text_for(user, "Room 12"), image_for(user, 99)] if shown else "Room 12")
            assert not shown or image_data(99) in json.dumps(user.upstream.answered[-1])


@pytest.mark.parametrize(("provider", "name", "seed"), CASES)
async def test_what_a_provider_accepts_directly_it_accepts_through_givens(start_proxy, upstream, provider, name, seed):
    # A problem's restart drops replies, and only a dialogue is sure to have a reminder.
    shape, seed = ("dialogue", "problem")[seed % 2], f"{provider.__name__}/{name}/{seed}"
    turns, options = conversation(seed), {"tools": True, "stream": Random(seed).random() < 0.5}
    speaker = SPEAKERS[name]
    # A response that was not recorded cannot be gone on from with the ledger.
    turns = [step for step in turns if name != "chained" or step.kind != "off"]
    async with provider().serve() as direct:
        own = (
            speaker
            if speaker.path in direct.speaks
            else MessagesSpeaker
            if provider is Anthropic
            else EchoingChatSpeaker
        )
        there = SimpleNamespace(url=direct.root + "/openai" * (provider is Azure), upstream=direct)
        async for _ in play(own(there, key="eyJ.token", **options), turns):
            pass

    upstream.turn_readings, upstream.reply_readings, settings = Readings(), Breaches(maxlen=1), {}
    if provider is Anthropic:
        litellm_client._litellm()
        settings["models"] = dict.fromkeys(("model", "analyst"), {"provider": "anthropic", "url": upstream.url})  # noqa: RUF024
    elif provider is Azure:
        settings["upstream"] = f"{upstream.root}/openai/v1"
    proxy = await start_proxy(policy={"shape": shape, "tools": {"book": "off"}, "always_wait": True}, **settings)
    user = speaker(proxy, key="eyJ.token", headers={"x-session-id": "chat"}, **options)
    rules, decisions, abandoned = [], [], False
    async for step in play(user, turns, proxy):
        decisions.append(user.decision)
        assert user.decision == EXPECTED.get(step.kind, user.decision)
        rules += [f"Rule {step.number}."] * ("system" in step.extras)
        abandoned = abandoned or step.kind == "off"
        if step.kind not in ("block", "recap"):
            seen = " ".join(text for _, text in upstream.context)
            assert [rule for rule in rules if rule not in seen] == []
            assert not step.has_image or image_data(step.number) in json.dumps(upstream.answered[-1])
        # Only a history that Givens did not write needs a second try.
        assert abandoned or provider is DeepSeek or upstream.refused == []
    assert (("pass", "reminder") if shape == "dialogue" else ("restart", "conflict")) in decisions
