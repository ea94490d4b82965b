"""The one place where the parts are put together."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from givens.llm.analyst.by_model import AnalystByModel
from givens.llm.analyst.client import AnalystClient
from givens.llm.analyst.form.analyst import FormAnalyst
from givens.llm.analyst.questions.analyst import QuestionAnalyst
from givens.llm.completions import Completions
from givens.llm.relay import Relay
from givens.service.background import running
from givens.service.budget import Budget
from givens.service.keys import Keyring
from givens.service.models import listed_models
from givens.service.ports import Analyst
from givens.service.sessions.editor import Ledgers
from givens.service.sessions.transcripts import Transcripts
from givens.service.sessions.writer import Writer
from givens.service.tokens import Tokens
from givens.service.turn.analyst_guard import AnalystLimits, GuardedAnalyst
from givens.service.turn.engine import Turns
from givens.service.turn.planner import TurnOptions
from givens.service.upstream import Upstream
from givens.service.webhooks import Outbox
from givens.settings import Settings, SettingsError
from givens.store.accounts import SqlAccounts
from givens.store.database import Database
from givens.store.keys import SqlKeys
from givens.store.outbox import SqlOutbox
from givens.store.reports import SqlReports
from givens.store.retention import enforce_retention
from givens.store.schema import upgrade
from givens.store.sql import SqlStore
from givens.store.tokens import SqlTokens
from givens.webhooks import deliver

_DRAIN_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Services:
    settings: Settings
    turns: Turns
    ledgers: Ledgers
    transcripts: Transcripts
    upstream: Upstream
    ping_store: Callable[[], Awaitable[None]]
    keyring: Keyring
    tokens: Tokens
    outbox: Outbox


@asynccontextmanager
async def open_services(
    settings: Settings, analyst: Analyst | None = None, upstream: Upstream | None = None
) -> AsyncIterator[Services]:
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(open_database(settings))
        store = SqlStore(database)
        if upstream is None:
            upstream = relay = Relay(settings, store)
            stack.push_async_callback(relay.close)
        completions, keyring = Completions(upstream), Keyring(SqlKeys(database))
        writer = Writer(store, settings.max_items, {name: each.events for name, each in settings.webhooks.items()})
        guarded = GuardedAnalyst(analyst or build_analyst(settings, completions), _analyst_limits(settings))
        budget = await stack.enter_async_context(_budget(settings, database))
        turns = Turns(store, writer, guarded, completions, _turn_options(settings), budget.is_spent)
        turns.observers.append(budget.observe)
        turns.reading_observers.append(budget.analysed)
        stack.push_async_callback(turns.background.drain, _DRAIN_SECONDS)
        policies = {
            name: settings.all_profiles.get(name or settings.default_profile or "", settings.policy)
            for name in (None, *settings.all_profiles)
        }
        reports = SqlReports(database, settings.price_list())
        ledgers = Ledgers(store, reports, writer, completions, settings.window, policies)

        if settings.retention_days:
            await stack.enter_async_context(running(enforce_retention(store, settings.retention_days)))
        outbox, tokens = SqlOutbox(database), Tokens(SqlTokens(database), keyring)
        for name, receiver in settings.webhooks.items():
            await stack.enter_async_context(running(deliver(outbox, name, receiver)))
        yield Services(settings, turns, ledgers, Transcripts(store), upstream, database.ping, keyring, tokens, outbox)


@asynccontextmanager
async def _budget(settings: Settings, database: Database) -> AsyncIterator[Budget]:
    tokens, dollars = settings.analyst_budget_tokens, settings.analyst_budget_usd
    budget = Budget(SqlAccounts(database), settings.price_list(), tokens, dollars)
    if tokens is None and dollars is None:
        yield budget
        return
    if dollars is not None:
        # Or the first turn would wait for it.
        listed_models()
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
    )


def _analyst_limits(settings: Settings) -> AnalystLimits:
    return AnalystLimits(
        in_flight=settings.max_analyst_calls,
        failures=settings.analyst_failures,
        slow=settings.analyst_timeout / 4,
    )


def build_analyst(settings: Settings, completions: Completions) -> Analyst:
    client = AnalystClient(completions, settings.analyst_model, settings.analyst_reasoning_effort, settings.models)
    styles: dict[str, Analyst] = {"json": FormAnalyst(client), "questions": QuestionAnalyst(client)}
    return AnalystByModel(lambda model: styles[settings.style_for(model)])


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
