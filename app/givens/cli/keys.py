"""`givens keys`."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from givens.cli import options
from givens.cli.common import fail, reporting

if TYPE_CHECKING:
    from givens.store.keys import SqlKeys

T = TypeVar("T")
_TENANT = re.compile(r"[\w.@-]{1,64}")
_NAME_LENGTH = 100

app = typer.Typer(no_args_is_help=True, help="Create, list and revoke access keys.")


class Role(StrEnum):
    chat = "chat"
    read = "read"
    admin = "admin"


@app.command()
def create(
    tenant: Annotated[str, typer.Option(help="Whose sessions the key reaches.")] = "default",
    role: Annotated[Role, typer.Option(help="chat calls models, read views sessions, admin does all.")] = Role.chat,
    name: Annotated[str, typer.Option(help="A note on what the key is for.")] = "",
    database: options.DatabaseUrl = None,
    config: options.Config = None,
) -> None:
    """Print a new key. Once a key exists, every request needs one."""
    from givens.service.keys import new_key

    if not _TENANT.fullmatch(tenant):
        fail("A tenant's name is 1 to 64 letters, digits, dots, dashes, underscores or @ signs.")
    if not name.isprintable() or len(name) > _NAME_LENGTH:
        fail(f"A key's name is one line of at most {_NAME_LENGTH} characters.")
    secret, key = new_key(tenant, role.value, name)
    where = _with_keys(config, database, lambda keys: keys.add(key))[1]
    typer.echo(secret)
    typer.echo(f"Key {key.id} ({key.role}, tenant {tenant}) is in {where}. It is not shown again.", err=True)


@app.command("list")
def list_keys(database: options.DatabaseUrl = None, config: options.Config = None) -> None:
    """Show every key, without its secret."""
    keys, where = _with_keys(config, database, lambda keys: keys.all())
    if not keys:
        typer.echo(f"There are no keys in {where}.")
        return
    rows = [("ID", "TENANT", "ROLE", "CREATED", "REVOKED", "NAME")]
    rows += [(key.id, key.tenant, key.role, _day(key.created_at), _day(key.revoked_at), key.name) for key in keys]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())


@app.command()
def revoke(
    key: Annotated[str, typer.Argument(help="The key's id, or the key itself.")],
    database: options.DatabaseUrl = None,
    config: options.Config = None,
) -> None:
    """Stop a key from working, within a second on every replica."""
    from givens.core.text.jsontext import printable
    from givens.service.keys import PREFIX

    key_id = printable(key).removeprefix(PREFIX).partition("-")[0]
    found, where = _with_keys(config, database, lambda keys: keys.revoke(key_id))
    if not found:
        fail(f"There is no such key in {where}.")
    typer.echo(f"Key {key_id} is revoked.")


def _with_keys(config: Path | None, database: str | None, work: Callable[["SqlKeys"], Awaitable[T]]) -> tuple[T, str]:
    """The result, and the database's name: the default is a relative path, so it is easy to use the wrong one."""
    from givens.bootstrap import migrated
    from givens.settings import load_settings
    from givens.store.keys import SqlKeys

    async def run() -> tuple[T, str]:
        async with migrated(load_settings(config, database=database)) as opened:
            return await work(SqlKeys(opened)), opened.name

    with reporting():
        return asyncio.run(run())


def _day(at: float | None) -> str:
    return "-" if at is None else datetime.fromtimestamp(at, UTC).date().isoformat()
