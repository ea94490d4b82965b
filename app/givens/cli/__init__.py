"""The command line. Each command imports what it needs when it runs, so that the others start quickly."""

from importlib.metadata import version
from typing import Annotated

import typer

from givens.cli import database, keys
from givens.cli.chat import chat
from givens.cli.demo import demo
from givens.cli.doctor import doctor
from givens.cli.evaluate import evaluate
from givens.cli.replay import replay
from givens.cli.serve import serve

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(serve)
app.command()(doctor)
app.command()(demo)
app.command()(chat)
app.command()(replay)
app.command("eval")(evaluate)
app.add_typer(database.app, name="db")
app.add_typer(keys.app, name="keys")


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(version("givens"))
        raise typer.Exit


@app.callback()
def givens(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    """A proxy that makes a conversation work as well as a single, complete prompt."""


def main() -> None:
    app()
