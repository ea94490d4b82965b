"""What a check found, and how it is shown."""

import re
from dataclasses import dataclass
from typing import Literal

import typer

from givens.cli.common import visible

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red", "skip": None}


@dataclass(frozen=True, slots=True)
class Finding:
    subject: str
    verdict: Literal["ok", "warn", "fail", "skip"]
    detail: str
    advice: str = ""

    def show(self) -> None:
        verdict = typer.style(f"{self.verdict:<4}", fg=_COLOURS[self.verdict])
        typer.echo(f"{verdict}  {self.subject:<9}  {_without_keys(visible(' '.join(self.detail.split())))}")
        if self.advice:
            typer.echo(f"{'':17}{self.advice}")


def _without_keys(text: str) -> str:
    """Providers quote a key that they refuse, and this output gets pasted into bug reports."""
    return re.sub(r"\b(sk-|gsk_|xai-|AIza)[\w*-]+", "[key]", text)
