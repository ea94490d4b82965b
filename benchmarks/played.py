"""The library with a real analyst, in front of replies that a benchmark supplies. Model calls are kept in a cache."""

import argparse
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from givens import AsyncGivens
from givens.core.chat.messages import Message
from givens.core.text.jsontext import dumps
from givens.evals.harness import open_harness
from givens.service.upstream import Incoming, Outgoing, Upstream, Whole
from givens.settings import load_settings


class Supplied:
    """A session's next replies come from `replies`, and from the model once those run out."""

    def __init__(self, model: Upstream) -> None:
        self._model = model
        self.replies: defaultdict[str, list[Message]] = defaultdict(list)

    async def send(self, outgoing: Outgoing) -> Incoming:
        if outgoing.role == "analyst" or not (waiting := self.replies[outgoing.call.session_id]):
            return await self._model.send(outgoing)
        return Whole(200, {}, dumps({"choices": [{"index": 0, "message": waiting.pop(0), "finish_reason": "stop"}]}))


def add_options(parser: argparse.ArgumentParser, name: str) -> None:
    parser.add_argument("--analyst", help="the base URL of an OpenAI-compatible server")
    parser.add_argument("--analyst-model", default="analyst")
    parser.add_argument("--analyst-style", default="json")
    parser.add_argument("--sample", type=int, help="how many rows, drawn with a fixed seed")
    parser.add_argument("--concurrency", type=int, default=16)
    parser.add_argument("--out", type=Path, default=Path("eval-results", name), help="a run goes on from its cache")


@asynccontextmanager
async def playing(options: argparse.Namespace, **settings: Any) -> AsyncIterator[tuple[AsyncGivens, Supplied]]:
    models = {options.analyst_model: {"url": options.analyst}}
    analyst = {"analyst_model": options.analyst_model, "analyst_style": options.analyst_style, "models": models}
    loaded = load_settings(**{"upstream": options.analyst} | analyst | settings)
    async with open_harness(loaded, options.out / "cache", 0) as harness:
        supplied = Supplied(harness.calls)
        async with AsyncGivens(harness.settings, analyst=harness.analyst, transport=supplied) as g:
            yield g, supplied
            await g.settle(0)
