"""Play Schema-Guided Dialogue bookings with fields made from their schema, and compare these with the true call.

A dialogue of one service is played up to its first transactional call. Its required slots are the fields, and the day
is the data set's own. The replies are the recorded ones, so only the analyst's model is called.

    python -m benchmarks.fields sgd_schema.json sgd.jsonl --upstream URL --model ANALYST --sample 50
"""

import asyncio
import json
import re
from datetime import date
from functools import partial
from pathlib import Path
from random import Random

import typer
from rich.console import Console

from givens.evals.harness import Harness, open_harness, work
from givens.evals.measure import Measure
from givens.evals.replay.playing import Recording
from givens.evals.report.tables import Cell, Report, Table, print_report
from givens.evals.rows import Row, read_rows
from givens.evals.statistics import mean
from givens.settings import load_settings

SHARE = Measure("share", "Share")
TODAY = date(2019, 3, 1)


def booking_in(dialogue: Row, services: dict[str, Row]) -> tuple[list[Row], Row, dict[str, list[str]]] | None:
    """The messages before the call, the fields' schema, and each field's right spellings."""
    service, messages = services[dialogue["services"][0]], dialogue["messages"]
    required = {intent["name"]: intent["required_slots"] for intent in service["intents"] if intent["is_transactional"]}
    calls = ((at, call) for at, message in enumerate(messages) for call in message.get("service_calls", ()))
    at, call = next(((at, call) for at, call in calls if required.get(call["method"])), (0, None))
    if call is None or len(dialogue["services"]) > 1:
        return None
    state = messages[at - 1]["state"][service["service_name"]]["slot_values"]
    slots = [slot for slot in service["slots"] if slot["name"] in required[call["method"]]]
    right = {slot["name"]: [call["parameters"][slot["name"]], *state.get(slot["name"], ())] for slot in slots}
    return (
        messages[:at],
        {"properties": {slot["name"]: _described(slot) for slot in slots}, "required": list(right)},
        right,
    )


def _described(slot: Row) -> Row:
    described = {"type": "string", "question": f"{slot['description']}?"}
    if slot["is_categorical"]:
        return described | {"enum": slot["possible_values"]}
    if slot["name"].endswith("time"):
        return described | {"description": "As HH:MM, on the 24-hour clock."}
    return described | {"format": "date"} if "date" in slot["name"].split("_") else described


def _bare(value: object) -> list[str]:
    return [word.lstrip("0") for word in re.findall(r"\w+", str(value).casefold()) if word != "the"]


async def play(harness: Harness, model: str, name: str, messages: list[Row], schema: Row, right: Row) -> Row:
    recording, said = Recording(harness.calls), [{key: one[key] for key in ("role", "content")} for one in messages]
    async with harness.givens({"repair": "off"}, recording) as givens:
        session = givens.session(name)
        await session.create(today=TODAY)
        await session.declare(schema)
        degraded = 0
        for end in range(1, len(said) + 1, 2):
            recording.reply = said[end] if end < len(said) else {"role": "assistant", "content": "…"}
            degraded += bool((await givens.complete(model=model, messages=said[:end], session=name)).givens.degraded)
            await givens.settle(3600)
        fields = await session.fields()
    wrong = {slot: value for slot, value in fields.values.items() if _bare(value) not in map(_bare, right[slot])}
    outcome = "incomplete" if not fields.complete else "wrong" if wrong else "right"
    return {
        "id": name,
        "outcome": outcome,
        "wrong": wrong,
        "missing": fields.missing,
        "true": right,
        "degraded": degraded,
    }


def main(
    schema: Path,
    dialogues: Path,
    upstream: str | None = None,
    model: str | None = None,
    local: bool = False,
    sample: int = 50,
    seed: int = 0,
    concurrency: int = 8,
    out: Path = Path("fields-results"),
) -> None:
    services = {service["service_name"]: service for service in read_rows(schema)}
    bookings = [(row["id"], *found) for row in read_rows(dialogues) if (found := booking_in(row, services))]
    chosen = Random(seed).sample(bookings, len(bookings))[:sample]
    settings = load_settings(upstream=upstream, local=local or None, upstream_timeout=3600)
    results: list[Row] = []

    async def run() -> None:
        async def one(booking: tuple) -> None:
            results.append(await play(harness, model or settings.local_model, *booking))

        async with open_harness(settings, out / "cache", retries=4) as harness:
            await work("Playing", [partial(one, booking) for booking in chosen], concurrency, Console(stderr=True))

    asyncio.run(run())
    out.mkdir(parents=True, exist_ok=True)
    (out / "dialogues.jsonl").write_text("".join(json.dumps(result) + "\n" for result in results))
    labels = {
        "right": "Every required field right",
        "wrong": "Complete, with a wrong value",
        "incomplete": "Incomplete",
    }
    shares = {
        label: [SHARE.cell(mean([result["outcome"] == outcome for result in results], len(results)))]
        for outcome, label in labels.items()
    }
    notes = [f"Degraded turns: {sum(result['degraded'] for result in results)}. Each dialogue is in {out}."]
    caption = f"{len(results)} of {len(bookings)} bookings, read by {model or settings.local_model}"
    print_report(Report(caption, notes, [Table("At the time of the call", [Cell("Share")], shares)]), Console())


if __name__ == "__main__":
    typer.run(main)
