"""`givens doctor`."""

import asyncio
from typing import TYPE_CHECKING

import typer

from givens.cli import options
from givens.cli.common import reporting, settings_for
from givens.cli.diagnosis.findings import Finding

if TYPE_CHECKING:
    from givens.cli.terminal.client import Client
    from givens.settings import Settings

_PATIENT_SECONDS = 120


def doctor(
    model: options.Model = None,
    config: options.Config = None,
    upstream: options.Upstream = None,
    analyst_model: options.AnalystModel = None,
    database: options.DatabaseUrl = None,
    local: options.Local = False,
) -> None:
    """Try your upstream, analyst and database in a few dozen small calls, and say what works and what to set."""
    from givens.cli.diagnosis.database import check_database, check_webhooks
    from givens.cli.diagnosis.models import ModelChecks
    from givens.cli.terminal.hosting import on_own_proxy

    findings: list[Finding] = []

    def note(finding: Finding) -> None:
        findings.append(finding)
        finding.show()

    async def check_models(client: "Client", name: str) -> None:
        async for finding in ModelChecks(client, name, settings).run():
            note(finding)

    with reporting():
        settings = settings_for(config, upstream, local, analyst_model=analyst_model, database=database)
        for finding in (asyncio.run(check_database(settings)), *asyncio.run(check_webhooks(settings))):
            note(finding)
        on_own_proxy(_for_a_trial(settings), model, check_models)
    if any(finding.verdict == "fail" for finding in findings):
        raise typer.Exit(1)


def _for_a_trial(settings: "Settings") -> "Settings":
    """Every turn is read and none is blocked. A slow analyst gets to finish, so that its time can be told."""
    from givens.core.gate.policy import Policy

    enforced = {"mode": "enforce", "enforce_share": 1, "default_profile": None}
    waits = {
        "analyst_timeout": max(settings.analyst_timeout, _PATIENT_SECONDS),
        "upstream_timeout": min(settings.upstream_timeout, _PATIENT_SECONDS),
    }
    return settings.model_copy(update=enforced | waits | {"policy": Policy(gate="off", always_wait=True, repair="off")})
