"""`givens db`."""

import asyncio

import typer

from givens.cli.common import Config, DatabaseUrl, reporting

app = typer.Typer(no_args_is_help=True, help="Look after the database.")


@app.command()
def upgrade(database: DatabaseUrl = None, config: Config = None) -> None:
    """Bring the database's schema up to date. `serve` does this too, when it starts."""
    from givens.bootstrap import migrate
    from givens.settings import load_settings

    with reporting():
        asyncio.run(migrate(load_settings(config, database=database)))
    typer.echo("The database is up to date.")
