"""Which tool calls the gate holds: right ones, stale ones, and ones with an invented value.

    python -m benchmarks.calls sgd sgd.jsonl sgd_schema.json --analyst URL [--level strict]
    python -m benchmarks.calls airline airline.jsonl airline_tools.json --system airline_system.md --analyst URL

In a Schema-Guided Dialogue, the first booking is made as recorded; with a value that the user has since changed; and
with a required value from another dialogue. In an airline run, each recorded write is made, and is right if the run was
solved or the call is among the task's right ones. There is no second try: this measures the gate's verdict.
"""

import argparse
import asyncio
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from rich.console import Console

from benchmarks.played import add_options, playing
from givens.evals.harness import work
from givens.evals.rows import read_rows

Row = dict[str, Any]
WRITES = ("book_", "cancel_", "update_", "send_")


@dataclass(frozen=True)
class Case:
    kind: str
    messages: list[Row]
    tools: list[Row]
    tool: str
    arguments: Row


def sgd_cases(dialogue: Row, schema: list[Row], others: list[Row]) -> Iterator[Case]:
    recorded = dialogue["messages"]
    for at, call in ((at, call) for at, said in enumerate(recorded) for call in said.get("service_calls", ())):
        services = (each for each in schema if each["service_name"] in recorded[at - 1]["state"])
        intents = (
            (each, intent) for each in services for intent in each["intents"] if intent["name"] == call["method"]
        )
        service, intent = next(intents, (None, None))
        if not (intent and intent["is_transactional"] and intent["required_slots"]):
            continue
        properties = {slot["name"]: {"type": "string", "description": slot["description"]} for slot in service["slots"]}
        for name, default in intent["optional_slots"].items():
            properties[name]["default"] = default
        parameters = {"type": "object", "properties": properties, "required": intent["required_slots"]}
        function = {"name": intent["name"], "description": intent["description"], "parameters": parameters}
        # The corpus takes place on this day.
        messages = [{"role": "system", "content": "Today is Friday, 1 March 2019."}, *_with_results(recorded[:at])]
        case = partial(Case, messages=messages, tools=[{"type": "function", "function": function}], tool=intent["name"])
        true, text = call["parameters"], json.dumps(messages).casefold()
        yield case("right", arguments=true)
        if stale := _changed(recorded[:at], service["service_name"], true):
            yield case("stale", arguments=true | stale)
        slot = Random(dialogue["id"]).choice(intent["required_slots"])
        values = (other["parameters"].get(slot) for other in others if other["method"] == call["method"])
        if value := next(
            (each for each in values if each and each != true[slot] and each.casefold() not in text), None
        ):
            yield case("invented", arguments=true | {slot: value})
        return


def _with_results(recorded: list[Row]) -> Iterator[Row]:
    """The corpus has no results, so what the assistant offers after a search stands in for one."""
    for at, said in enumerate(recorded):
        for call in said.get("service_calls", ())[:1]:
            offered = {act["slot"]: act["values"] for act in said["acts"] if act["act"] in ("OFFER", "INFORM")}
            yield _calling(call["method"], call["parameters"], f"call_{at}")
            yield {"role": "tool", "tool_call_id": f"call_{at}", "content": json.dumps(offered)}
        yield {"role": said["role"], "content": said["content"]}


def _changed(recorded: list[Row], service: str, true: Row) -> Row:
    """A slot's value as the user first gave it, if they have given another since."""
    said = [message for message in recorded if service in message.get("state", ())]
    now = said[-1]["state"][service]["slot_values"]
    for act in (act for message in said for act in message["acts"] if act["act"] == "INFORM"):
        slot, [old, *_] = act["slot"], act["values"]
        if slot in true and slot in now and old not in (*now[slot], true[slot], "dontcare"):
            return {slot: old}
    return {}


def airline_cases(run: Row, tools: list[Row], system: str) -> Iterator[Case]:
    right = [(call["name"], call["kwargs"]) for call in run["right_calls"]]
    for at, said in enumerate(run["messages"]):
        for call in said.get("tool_calls") or ():
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            if name.startswith(WRITES):
                kind = "right" if run["solved"] or (name, arguments) in right else "wrong, in an unsolved run"
                messages = [{"role": "system", "content": system}, *run["messages"][:at]]
                yield Case(kind, messages, tools, name, arguments)


def _calling(name: str, arguments: Row, call_id: str = "call") -> Row:
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


async def measure(conversations: list[list[Case]], options: argparse.Namespace) -> list[Row]:
    results: list[Row] = []
    policy = {"tools": {"*": options.level}, "repair": "off", "restarts": False}
    async with playing(options, policy=policy) as (g, supplied):

        async def play(session: str, cases: list[Case]) -> None:
            for case in cases:
                supplied.replies[session] = [_calling(case.tool, case.arguments)]
                answer = await g.complete(model="model", messages=case.messages, tools=case.tools, session=session)
                said = answer.choices[0].message
                outcome = {"held": not said.tool_calls, "question": said.content, "degraded": answer.givens.degraded}
                results.append({"session": session, "kind": case.kind, "arguments": case.arguments} | outcome)

        jobs = [partial(play, str(number), cases) for number, cases in enumerate(conversations)]
        await work("Conversations", jobs, options.concurrency, Console(stderr=True))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", choices=["sgd", "airline"])
    parser.add_argument("rows", type=Path)
    parser.add_argument("tools", type=Path)
    parser.add_argument("--system", type=Path)
    parser.add_argument("--level", choices=["check", "strict"], default="check")
    parser.add_argument("--having", help="only the conversations with a call of this kind, such as stale")
    add_options(parser, "calls")
    options = parser.parse_args()
    rows, tools = read_rows(options.rows), json.loads(options.tools.read_bytes())
    if options.corpus == "sgd":
        calls = [call for row in rows for said in row["messages"] for call in said.get("service_calls", ())]
        found = (list(sgd_cases(row, tools, calls)) for row in rows)
    else:
        found = (list(airline_cases(row, tools, options.system.read_text())) for row in rows)
    wanted = [cases for cases in found if any(options.having in (None, case.kind) for case in cases)]
    results = asyncio.run(measure(Random(0).sample(wanted, len(wanted))[: options.sample], options))
    (options.out / f"{options.corpus}-{options.level}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in results))
    counts = Counter((each["kind"], each["held"]) for each in results)
    for kind in dict.fromkeys(kind for kind, _ in counts):
        print(f"Held, of the calls that are {kind}: {counts[kind, True]} of {counts[kind, True] + counts[kind, False]}")
    print(f"Decided without the analyst, which failed: {sum(bool(each['degraded']) for each in results)}")


if __name__ == "__main__":
    main()
