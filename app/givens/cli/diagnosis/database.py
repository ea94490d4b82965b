"""Try the configured database, and change nothing in it."""

import os
import time
from pathlib import Path

from sqlalchemy import text

from givens.bootstrap import open_database
from givens.cli.diagnosis.findings import Finding
from givens.service.errors import StoreError
from givens.settings import Settings
from givens.store.database import Database
from givens.store.outbox import SqlOutbox
from givens.store.schema import LATEST, read_version

_SUBJECT = "Database"
_SLOW_MS = 20
_ADVICE = {
    "password": "Check the user and the password in `database`. Write @ as %40 and % as %25 there.",
    "certificate": "Set sslrootcert in the URL to the file of your provider's authority, or to `system`.",
    "no encryption": "Add sslmode=require to the URL.",
    "does not exist": "Create it, or correct its name in `database`.",
    "in time": "Check that this machine may reach it. For a database that sleeps when idle, raise database_timeout.",
}
_MAY_WRITE = text(
    "SELECT current_setting('transaction_read_only') = 'off',"
    " coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)"
)


async def check_database(settings: Settings) -> Finding:
    database = open_database(settings)
    try:
        return _new_file(database) or await _try(database)
    except StoreError as error:
        advice = (advice for cause, advice in _ADVICE.items() if cause in str(error))
        return Finding(_SUBJECT, "fail", str(error), next(advice, "Check the setting `database`."))
    finally:
        await database.close()


def _new_file(database: Database) -> Finding | None:
    """Connecting to a SQLite file that is not there would create it."""
    path = Path(database.url.database or "").absolute()
    if not database.is_sqlite or (path.is_file() and os.access(path, os.R_OK | os.W_OK)):
        return None
    if path.exists():
        raise StoreError(f"{path} is not a file that can be read and written.")
    folder = next(parent for parent in path.parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise StoreError(f"{path} cannot be created.")
    return Finding(_SUBJECT, "ok", f"{path} will be created at the first start.")


async def _try(database: Database) -> Finding:
    async with database.reading() as connection:
        version = await connection.run_sync(read_version)
        started = time.perf_counter()
        writes, creates = (True, True) if database.is_sqlite else (await connection.execute(_MAY_WRITE)).one()
        milliseconds = (time.perf_counter() - started) * 1000
    name = database.name
    if not writes:
        return Finding(_SUBJECT, "fail", f"{name} is read-only.", "Use the address of the primary.")
    if version and version > LATEST:
        return Finding(_SUBJECT, "fail", f"{name} was written by a later release.", "Upgrade Givens.")
    if version != LATEST and not creates:
        advice = "Grant it CREATE on the schema, or run `givens db upgrade` as a user who has that."
        return Finding(_SUBJECT, "fail", f"The user of {name} may not create tables.", advice)
    schema = "Its schema is up to date" if version == LATEST else "The next start will bring its schema up to date"
    detail = f"{name} answers{'' if database.is_sqlite else f' in {milliseconds:.0f} ms'}. {schema}."
    if milliseconds > _SLOW_MS and not database.is_sqlite:
        return Finding(_SUBJECT, "warn", detail, "A turn makes about ten round trips, so run Givens nearer to it.")
    return Finding(_SUBJECT, "ok", detail)


async def check_webhooks(settings: Settings) -> list[Finding]:
    """By what waits in the database. Nothing is sent, since a receiver would act on it."""
    database = open_database(settings)
    try:
        backlogs = [] if _new_file(database) else await SqlOutbox(database).backlogs(settings.webhooks.keys())
    except StoreError:
        return [Finding("Webhook", "skip", f"{name}: its outbox cannot be read.") for name in settings.webhooks]
    finally:
        await database.close()
    advice = "Check its `url`. Each is tried again for three days."
    failing = {
        each.receiver: Finding("Webhook", "fail", f"{each.receiver}: {each.waiting:,} wait, as {each.failure}.", advice)
        for each in backlogs
        if each.failure
    }
    return [
        failing.get(name) or Finding("Webhook", "ok", f"{name}: no delivery is failing.") for name in settings.webhooks
    ]
