"""The one place where the parts are put together."""

import asyncio
import gc
import logging
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import structlog
import uvicorn
from fastapi import FastAPI

from givens.llm.analyst.by_model import AnalystByModel
from givens.llm.analyst.client import AnalystClient
from givens.llm.analyst.form.analyst import FormAnalyst
from givens.llm.analyst.questions.analyst import QuestionAnalyst
from givens.llm.completions import Completions
from givens.llm.relay import Relay
from givens.service.background import running
from givens.service.budget import Budget
from givens.service.cost.prices import listed_prices
from givens.service.keys import Keyring
from givens.service.ports import Analyst, Answerer
from givens.service.sessions.editor import Ledgers
from givens.service.sessions.writer import Writer
from givens.service.turn.analyst_guard import AnalystLimits, GuardedAnalyst
from givens.service.turn.engine import TurnOptions, Turns
from givens.settings import Settings, SettingsError, load_settings
from givens.store.accounts import SqlAccounts
from givens.store.database import Database
from givens.store.keys import SqlKeys
from givens.store.memory import MemoryStore
from givens.store.reports import SqlReports
from givens.store.retention import enforce_retention
from givens.store.schema import upgrade
from givens.store.sql import SqlStore
from givens.web.app import create_app
from givens.web.security.cross_site import is_loopback
from givens.web.services import Services

if TYPE_CHECKING:
    from givens.evals.options import StartProxy
    from givens.evals.playback import Pipeline
    from givens.evals.replay.run import Models
    from givens.evals.scripts import Script

_DRAIN_SECONDS = 5
_EVAL_SECONDS = 3600
_OBJECTS_BEFORE_COLLECTING = 20_000


def build_app(settings: Settings, analyst: Analyst | None = None) -> FastAPI:
    return create_app(settings, partial(open_services, settings, analyst))


def app_from_environment() -> FastAPI:
    """For uvicorn's worker processes."""
    settings = load_settings()
    configure_logging(settings.log_level)
    app = build_app(settings)
    # What exists by now lasts as long as the process, and scanning it would stall requests.
    gc.freeze()
    # A request's thousands of messages hold no cycles, and by default would set off a collection every 700.
    gc.set_threshold(_OBJECTS_BEFORE_COLLECTING)
    gc.enable()
    return app


@asynccontextmanager
async def open_services(settings: Settings, analyst: Analyst | None = None) -> AsyncIterator[Services]:
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(open_database(settings))
        relay = Relay(settings)
        stack.push_async_callback(relay.close)
        store, completions, keyring = SqlStore(database), Completions(relay), Keyring(SqlKeys(database))
        writer = Writer(store, settings.max_items)
        guarded = GuardedAnalyst(analyst or build_analyst(settings, completions), _analyst_limits(settings))
        budget = await stack.enter_async_context(_budget(settings, database))
        turns = Turns(store, writer, guarded, completions, _turn_options(settings), budget.is_spent)
        turns.observers.append(budget.observe)
        turns.reading_observers.append(budget.analysed)
        stack.push_async_callback(turns.background.drain, _DRAIN_SECONDS)
        shapes = {None: settings.policy.shape} | {name: policy.shape for name, policy in settings.profiles.items()}
        reports = SqlReports(database, settings.price_list())
        ledgers = Ledgers(store, reports, writer, completions, settings.window, shapes)

        await keyring.refresh()
        await stack.enter_async_context(running(keyring.follow()))
        if settings.retention_days:
            await stack.enter_async_context(running(enforce_retention(store, settings.retention_days)))
        yield Services(settings, turns, ledgers, relay, database.ping, keyring)


@asynccontextmanager
async def _budget(settings: Settings, database: Database) -> AsyncIterator[Budget]:
    tokens, dollars = settings.analyst_budget_tokens, settings.analyst_budget_usd
    budget = Budget(SqlAccounts(database), settings.price_list(), tokens, dollars)
    if tokens is None and dollars is None:
        yield budget
        return
    if dollars is not None:
        # Or the first turn would wait for it.
        listed_prices()
    await budget.share()
    try:
        async with running(budget.follow()):
            yield budget
    finally:
        await budget.share()


def _turn_options(settings: Settings) -> TurnOptions:
    return TurnOptions(
        mode=settings.mode,
        enforce_share=settings.enforce_share,
        shadow_sample=settings.shadow_sample,
        analyst_timeout=settings.analyst_timeout,
        max_messages=settings.max_messages,
        speculate=settings.speculate,
    )


def _analyst_limits(settings: Settings) -> AnalystLimits:
    return AnalystLimits(
        in_flight=settings.max_analyst_calls,
        refuse=settings.when_analyst_busy == "refuse",
        failures=settings.analyst_failures,
        slow=settings.analyst_timeout / 4,
    )


def build_analyst(settings: Settings, completions: Completions) -> Analyst:
    client = AnalystClient(completions, settings.analyst_model, settings.analyst_reasoning_effort, settings.models)
    styles: dict[str, Analyst] = {"json": FormAnalyst(client), "questions": QuestionAnalyst(client)}
    return AnalystByModel(lambda model: styles[settings.style_for(model)])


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


def open_database(settings: Settings) -> Database:
    try:
        return Database(settings.database, settings.database_timeout, settings.database_connections)
    except ValueError as error:
        raise SettingsError(f"The setting database is not valid: {error}.") from None


@asynccontextmanager
async def migrated(settings: Settings) -> AsyncIterator[Database]:
    async with open_database(settings) as database:
        await upgrade(database)
        yield database


async def migrate(settings: Settings) -> None:
    async with migrated(settings):
        pass


async def prepare_to_serve(settings: Settings) -> None:
    async with migrated(settings) as database:
        if not (is_loopback(settings.host) or settings.allow_no_keys or await SqlKeys(database).all()):
            raise SettingsError(
                f"Anyone who can reach {settings.host} could use this proxy: "
                "create an access key with `givens keys create`, or pass --allow-no-keys."
            )


def configure_logging(level: str) -> None:
    """Lines of JSON, or plain lines in a terminal. Neither shows a traceback's variables, which hold users' text."""
    plain = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            *(
                [plain]
                if sys.stderr.isatty()
                else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
            ),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.getLevelNamesMapping()[level.upper()]),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )


class _Embedded(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Ctrl-C belongs to the program that this server runs in."""
        yield


@asynccontextmanager
async def embedded_proxy(settings: Settings, analyst: Analyst | None = None) -> AsyncIterator[str]:
    """The real proxy on a free loopback port, in this event loop. Yields its root URL."""
    await migrate(settings)
    config = uvicorn.Config(
        build_app(settings, analyst), log_config=None, access_log=False, timeout_graceful_shutdown=1
    )
    server = _Embedded(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # Connections inherit this. asyncio sets it only on a socket whose protocol was named, and without it each
        # response on a kept connection waits some 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        serving = asyncio.create_task(server.serve([listener]))
        try:
            while not (server.started or serving.done()):  # noqa: ASYNC110  (uvicorn has no event for this)
                await asyncio.sleep(0.005)
            yield url
        finally:
            server.should_exit = True
            await serving


@asynccontextmanager
async def scratch_proxy(settings: Settings, analyst: Analyst | None = None) -> AsyncIterator[str]:
    """The same, on a database that is thrown away afterwards."""
    with TemporaryDirectory(prefix="givens-") as folder:
        scratch = settings.model_copy(update={"database": f"sqlite:///{folder}/givens.db"})
        async with embedded_proxy(scratch, analyst) as url:
            yield url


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
        changes = waits | measured | whole | unlimited | {"speculate": False, "policy": policy}
        return scratch_proxy(settings.model_copy(update=changes), OracleAnalyst(scripts) if scripts else None)

    return start
