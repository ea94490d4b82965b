"""Prints a table of figures and targets. The exit status is 1 if a target is missed."""

import argparse
from contextlib import ExitStack
from importlib.metadata import version
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import uvloop

from benchmarks.gateway import growth, servers, speed
from benchmarks.gateway.faults import survive
from benchmarks.gateway.report import Report
from tests.support.databases import running_postgres

PARTS = ("latency", "throughput", "first-token", "long-session", "start", "faults", "soak")


async def run(options: argparse.Namespace, stack: ExitStack) -> Report:
    parts = set(options.only or PARTS)
    folder = stack.enter_context(TemporaryDirectory(prefix="givens-benchmark-"))
    postgres, direct = stack.enter_context(running_postgres(fsync=True)), stack.enter_context(servers.upstream())
    database = await postgres.new_database()
    key, their_start = servers.access_key(database), None

    with ExitStack() as side_by_side:
        if parts & {"latency", "throughput", "long-session"}:
            givens = side_by_side.enter_context(servers.givens(direct, database, key))
        if parts & {"latency", "throughput"}:
            home = options.litellm_home or Path(folder, "litellm")
            servers.install_litellm(options.litellm, home)
            litellm = side_by_side.enter_context(servers.litellm(direct, home))
            their_start = litellm.ready_after
        report = Report()
        if "latency" in parts:
            await speed.latency(report, direct, givens, litellm, options.rounds)
        if "throughput" in parts:
            await speed.throughput(report, givens, litellm, psutil.Process(postgres.pid), options.seconds)
        if "long-session" in parts:
            for problem, one_goal in product((False, True), repeat=2):
                await growth.long_session(report, givens, database, one_goal=one_goal, problem=problem)
    if "first-token" in parts:
        await speed.first_token(report, direct, database, key, samples=7)
    if "start" in parts:
        speed.start_up(report, direct, database, folder, their_start)
    if "faults" in parts:
        outcome = await survive(direct, postgres, clients=16, seconds=3)
        report.note("Under faults: turns answered in full", len(outcome.turns), "")
        report.note("  turns answered as degraded", outcome.degraded, "")
        report.note("  edits acknowledged", len(outcome.edits), "")
        report.at_most("  lost or stored twice", len(outcome.wrong), 0, "")
    if "soak" in parts:
        with running_postgres(fsync=False) as unsynced:
            await growth.soak(report, direct, await unsynced.new_database(), options.soak_seconds)
    return report


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gateway", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, help="the parts to run")
    parser.add_argument("--litellm", default=version("litellm"), help="the release to compare with")
    parser.add_argument("--litellm-home", type=Path, help="keep its environment here, to install it only once")
    parser.add_argument("--rounds", type=int, default=1000, help="requests for each latency figure")
    parser.add_argument("--seconds", type=float, default=10, help="for each throughput figure")
    parser.add_argument("--soak-seconds", type=float, default=600)
    options = parser.parse_args()
    with ExitStack() as stack:
        missed = uvloop.run(run(options, stack)).missed
    raise SystemExit(1 if missed else 0)


if __name__ == "__main__":
    main()
