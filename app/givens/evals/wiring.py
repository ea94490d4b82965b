"""The parts that an evaluation runs on."""

import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from givens.bootstrap import build_analyst
from givens.llm.completions import Completions
from givens.llm.relay import Relay
from givens.logs import configure_logging
from givens.service.ports import Analyst, Answerer
from givens.service.sessions.writer import Writer
from givens.service.turn.engine import Turns
from givens.service.turn.planner import TurnOptions
from givens.settings import Settings, load_settings
from givens.store.memory import MemoryStore
from givens.web.server import scratch_proxy

if TYPE_CHECKING:
    from givens.evals.options import StartProxy
    from givens.evals.playback import Pipeline
    from givens.evals.replay.run import Models
    from givens.evals.scripts import Script

_EVAL_SECONDS = 3600


@asynccontextmanager
async def metered_pipelines(settings: Settings, meter_url: str) -> AsyncIterator["Callable[[], Pipeline]"]:
    """Yields a maker of pipelines that share one analyst, for an evaluation. The meter does the retrying."""
    configure_logging("error")
    metered = settings.model_copy(update={"upstream": meter_url, "retries": 0, "upstream_timeout": 3600})
    relay = Relay(metered)
    try:
        completions = Completions(relay)
        yield partial(memory_pipeline, build_analyst(metered, completions), completions)
    finally:
        await relay.close()


@asynccontextmanager
async def replay_models(settings: Settings, cache: Path, retries: int) -> AsyncIterator["Models"]:
    """Models are reached as `serve` reaches them, behind a cache that also does the retrying."""
    from givens.evals.cache import Cache
    from givens.evals.replay.calls import CachedUpstream
    from givens.evals.replay.run import Models

    configure_logging("error")
    async with AsyncExitStack() as stack:
        relay = Relay(settings.model_copy(update={"retries": 0}))
        stack.push_async_callback(relay.close)
        upstream = CachedUpstream(relay, Cache(cache), retries)
        stack.push_async_callback(upstream.close)
        completions = Completions(upstream)
        yield Models(partial(memory_pipeline, build_analyst(settings, completions), completions), completions, upstream)


def memory_pipeline(analyst: Analyst, answerer: Answerer) -> "Pipeline":
    from givens.evals.playback import WAIT_SECONDS, Pipeline

    store = MemoryStore()
    return Pipeline(Turns(store, Writer(store), analyst, answerer, TurnOptions(analyst_timeout=WAIT_SECONDS)), store)


def eval_proxy(config: Path | None, analyst_model: str | None, local: bool, analyst_style: str | None) -> "StartProxy":
    from givens.evals.oracle import OracleAnalyst

    settings = load_settings(config, analyst_model=analyst_model, analyst_style=analyst_style, local=local or None)
    configure_logging("error")

    def start(
        meter_url: str, scripts: "Sequence[Script] | None", policy_changes: Mapping[str, object]
    ) -> AbstractAsyncContextManager[str]:
        # The meter retries and sets the deadlines. Many conversations share the model, so calls can queue for long.
        waits = dict.fromkeys(("analyst_timeout", "upstream_timeout", "database_timeout"), _EVAL_SECONDS)
        measured = {"upstream": meter_url, "upstream_key": None, "retries": 0, "tag_upstream_calls": True}
        whole = {"mode": "enforce", "enforce_share": 1}
        unlimited = {"analyst_failures": 0, "requests_per_minute": 0, "max_analyst_calls": sys.maxsize}
        policy = settings.policy.model_copy(update=policy_changes)
        changes = waits | measured | whole | unlimited | {"policy": policy}
        return scratch_proxy(settings.model_copy(update=changes), OracleAnalyst(scripts) if scripts else None)

    return start
