"""How many of the failures in IFEval's recorded replies the checks catch, and how many good replies they fault.

    python -m benchmarks.checks ifeval.jsonl                                code alone, from each row's own terms
    python -m benchmarks.checks ifeval.jsonl --analyst URL                  the analyst attaches the checks
    python -m benchmarks.checks ifeval.jsonl --analyst URL --answerer URL   and a model makes the second try
    ... --fresh                                                             and the first
    ... --turns 3                                                           the prompt comes after small talk

The truth is each row's `followed`, from IFEval's own checkers. Score `first.jsonl` and `delivered.jsonl` in `--out`
with those too, never with Givens's checks. Rows whose key divides by 3 are for tuning, and need `--tuning`.
"""

import argparse
import asyncio
import json
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from rich.console import Console

from benchmarks.played import add_options, playing
from givens.core.checks.check import Check
from givens.core.checks.counts import Markdown
from givens.core.checks.judge import judge
from givens.evals.harness import work
from givens.evals.rows import read_rows

Row = dict[str, Any]
SMALL_TALK = [{"role": "user", "content": "Hello!"}, {"role": "assistant", "content": "Hello. What can I do for you?"}]


def bounds(relation: str, count: int) -> dict[str, int]:
    return {"min": count} if relation == "at least" else {"max": count - 1}


def checks_for(name: str, given: Row) -> list[Check]:
    """Empty where the closed set cannot say it."""
    match name.partition(":")[2]:
        case "english_capital" | "english_lowercase" as case:
            return [Check("case", value="upper" if case == "english_capital" else "lower")]
        case "repeat_prompt":
            return [Check("starts", value=given["prompt_to_repeat"])]
        case "postscript":
            return [Check("text", value=given["postscript_marker"])]
        case "json_format":
            return [Check("json")]
        case "number_bullet_lists" | "number_paragraphs" | "nth_paragraph_first_word":
            kind, count = ("bullets", n) if (n := given.get("num_bullets")) else ("paragraphs", given["num_paragraphs"])
            return [Check(kind, count, count)]
        case "existence":
            return [Check("text", value=word) for word in given["keywords"]]
        case "forbidden_words":
            return [Check("text", value=word, max=0) for word in given["forbidden_words"]]
        case "frequency":
            return [Check("text", value=given["keyword"], **bounds(given["relation"], given["frequency"]))]
        case "response_language":
            return [Check("language", value=given["language"])]
        case "number_sentences" | "number_words" as counted:
            kind = counted.removeprefix("number_")
            return [Check(kind, **bounds(given["relation"], given[f"num_{kind}"]))]
        case "no_comma":
            return [Check("text", value=",", max=0)]
        case "end_checker":
            return [Check("ends", value=given["end_phrase"])]
        case "quotation":
            return [Check("starts", value='"'), Check("ends", value='"')]
    return []


def by_code(row: Row) -> bool:
    wrong, reply = False, Markdown(row["reply"])
    for name, given, followed in zip(row["instruction_id_list"], row["kwargs"], row["followed"], strict=True):
        checks = checks_for(name, given)
        unmet = any(judge(check, reply).result == "unmet" for check in checks)
        if checks and unmet == followed:
            print(f"  {'false alarm' if unmet else 'missed':12}{row['key']:6} {name}")
        wrong |= unmet
    return wrong


async def by_analyst(rows: list[Row], options: argparse.Namespace) -> list[bool]:
    found: dict[int, tuple[bool, str, str]] = {}
    settings = {"upstream": options.answerer} if options.answerer else {}
    async with playing(options, policy={"gate": "off"}, **settings) as (g, supplied):

        async def play(row: Row) -> None:
            session, recorded = str(row["key"]), {"role": "assistant", "content": row["reply"]}
            supplied.replies[session] = [recorded] * (0 if options.fresh else 1 if options.answerer else 2)
            messages = [*SMALL_TALK * (options.turns - 1), {"role": "user", "content": row["prompt"]}]
            answer = await g.complete(model=options.model, messages=messages, session=session, temperature=0)
            [*_, turn], delivered = await g.session(session).turns(), answer.choices[0].message.content
            first = turn.repair.first["content"] if turn.repair else delivered
            found[row["key"]] = bool(turn.repair or answer.givens.unmet), first, delivered

        await work("Prompts", [partial(play, row) for row in rows], options.concurrency, Console(stderr=True))
    for at, name in ((1, "first"), (2, "delivered")):
        lines = (json.dumps(row | {"reply": found[row["key"]][at]}) + "\n" for row in rows)
        (options.out / f"{name}.jsonl").write_text("".join(lines))
    return [found[row["key"]][0] for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--answerer")
    parser.add_argument("--model", default="model")
    parser.add_argument("--turns", type=int, default=1)
    parser.add_argument("--fresh", action="store_true")
    parser.add_argument("--tuning", action="store_true")
    add_options(parser, "checks")
    options = parser.parse_args()
    rows = [row for row in read_rows(options.rows) if (row["key"] % 3 == 0) == options.tuning]
    rows = Random(0).sample(rows, len(rows))[: options.sample]
    options.out.mkdir(parents=True, exist_ok=True)
    alarms = asyncio.run(by_analyst(rows, options)) if options.analyst else list(map(by_code, rows))
    counts = Counter(zip((all(row["followed"]) for row in rows), alarms, strict=True))
    for name, good in () if options.fresh else (("Failures caught", False), ("Good replies with a false alarm", True)):
        print(f"{name}: {counts[good, True]} of {counts[good, True] + counts[good, False]}")


if __name__ == "__main__":
    main()
