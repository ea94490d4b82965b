"""`givens demo`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from givens.cli import options
from givens.cli.common import fail, reporting, settings_for

_LOCAL_TOKENS = 160
_NO_MODEL = """The demo needs a model. Choose one:
  givens demo --local                                              a small one on this machine; no key
  givens demo --model gpt-4o-mini                                  OpenAI, with OPENAI_API_KEY set
  givens demo --upstream http://localhost:11434/v1 --model NAME    Ollama, or any server like it
In a checkout, the first is: uv run --extra local givens demo --local"""


def demo(
    local: options.Local = False,
    upstream: options.Upstream = None,
    model: options.Model = None,
    analyst_model: options.AnalystModel = None,
    config: options.Config = None,
    script: Annotated[
        Path | None, typer.Option(help="Your own conversation: a TOML file with a list of texts named turns.")
    ] = None,
    max_tokens: Annotated[
        int | None, typer.Option(min=1, help="For each reply.", show_default=f"{_LOCAL_TOKENS} with --local")
    ] = None,
) -> None:
    """Play one conversation on a real model, with and without Givens, side by side."""
    from givens.cli.terminal.comparison import compare, read_script
    from givens.cli.terminal.display import new_console
    from givens.cli.terminal.hosting import on_own_proxy
    from givens.core.resources import prompt_path

    with reporting():
        settings = settings_for(config, upstream, local, analyst_model=analyst_model)
        if not (settings.local or settings.upstream or model):
            fail(_NO_MODEL)
        played = read_script(script or prompt_path("demo.toml"))
        limit = max_tokens or (_LOCAL_TOKENS if settings.local else None)
        sampling = {"temperature": 0} | ({"max_tokens": limit} if limit else {})
        on_own_proxy(settings, model, partial(compare, played, sampling, new_console()))
