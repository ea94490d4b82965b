"""`givens db`."""

import asyncio

import typer

from givens.cli import options
from givens.cli.common import reporting

app = typer.Typer(no_args_is_help=True, help="Look after the database.")


@app.command()
def upgrade(database: options.DatabaseUrl = None, config: options.Config = None) -> None:
    """Bring the database's schema up to date. `serve` does this too, when it starts."""
    from givens.bootstrap import migrate
    from givens.settings import load_settings

    with reporting():
        asyncio.run(migrate(load_settings(config, database=database)))
    typer.echo("The database is up to date.")
