"""`givens chat`."""

from typing import Annotated

import typer

from givens.cli import options
from givens.cli.common import check_profile, fail, reporting, settings_for


def chat(
    url: Annotated[
        str | None, typer.Option(help="A running proxy.", show_default="that of `givens serve` on this machine")
    ] = None,
    local: options.Local = False,
    upstream: options.Upstream = None,
    model: options.Model = None,
    system: Annotated[str | None, typer.Option(help="A system prompt.")] = None,
    profile: options.Profile = None,
    analyst_model: options.AnalystModel = None,
    config: options.Config = None,
) -> None:
    """Talk through the proxy, and watch its decisions and the ledger. --local or --upstream starts one for the chat."""
    from givens.cli.terminal.client import Client, Conversation
    from givens.cli.terminal.display import new_console
    from givens.cli.terminal.hosting import on_own_proxy, on_running_proxy
    from givens.cli.terminal.talk import talk

    async def program(client: Client, model: str) -> None:
        headers = {"x-givens-profile": profile} if profile else {}
        await talk(Conversation(client, model, system, headers), new_console())

    if url and (local or upstream or analyst_model or config):
        fail("The proxy at --url has its own settings, so leave out --local, --upstream, --analyst-model and --config.")
    if profile and not (profile.isascii() and profile.isprintable()):
        fail("A profile's name is printable ASCII.")
    with reporting():
        if url:
            on_running_proxy(url, model, program)
            return
        settings = settings_for(config, upstream, local, analyst_model=analyst_model)
        if not (settings.local or settings.upstream or analyst_model or config):
            on_running_proxy(f"http://127.0.0.1:{settings.port}", model, program)
        else:
            check_profile(settings, profile)
            on_own_proxy(settings, model, program)
