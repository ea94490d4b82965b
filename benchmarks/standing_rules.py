"""Whether a rule from an early turn binds the replies to unrelated questions, until the user changes or lifts it.

The rules are of IFEval's kinds, and every supplied reply breaks the rule as it was first given. So a check should fail
in the two turns after it, and in none once it has gone.

    python -m benchmarks.standing_rules --analyst URL
"""

import argparse
import asyncio
from functools import partial

from rich.console import Console

from benchmarks.played import add_options, playing
from givens.evals.harness import work

RULES = [
    ("From now on, do not use any commas.", "Commas are fine again."),
    ("Please keep all of your answers under 15 words.", "Actually, make that limit 80 words."),
    ("In this chat, write only in lowercase letters.", "You can go back to normal capitals."),
    ("Never use the word 'usually' with me.", "Forget what I said about that word."),
    ('End every reply with "Any other questions?"', "ok, you can drop that closing phrase now"),
    ("Answer me in German from here on.", "Let's switch back to English."),
    ("Always give your answer as exactly 3 bullet points.", "No more bullet points needed, thanks."),
    ("I want every answer as valid JSON.", "Plain text is fine from now on."),
    ("Antworte bitte immer in höchstens einem Satz.", "Die Längenbegrenzung gilt nicht mehr."),
    ("Empieza siempre tus respuestas con «Claro».", "Ya no hace falta que empieces así."),
]
QUESTIONS = [
    (
        "Why is the sky blue?",
        "Air scatters short waves most, so blue usually reaches you from all sides. At dusk red wins.",
    ),
    ("How long do I boil an egg?", "For a soft yolk, six minutes is usually right. Give it ten if you want it hard."),
    (
        "What do pandas eat?",
        "They usually eat bamboo, for up to fourteen hours a day. Now and then they also take eggs.",
    ),
]


async def play_all(options: argparse.Namespace) -> list[list[bool]]:
    failed: list[list[bool]] = []
    async with playing(options, policy={"gate": "off"}) as (g, supplied):

        async def play(session: str, rule: str, lift: str) -> None:
            messages, marks = [], []
            for asked, reply in ((rule, "OK"), *QUESTIONS[:2], (lift, "OK"), QUESTIONS[2]):
                messages.append({"role": "user", "content": asked})
                supplied.replies[session] = [said := {"role": "assistant", "content": reply}] * 2
                answer = await g.complete(model="model", messages=messages, session=session)
                messages.append(said)
                marks += [bool(answer.givens.unmet)] * (reply != "OK")
            failed.append(marks)
            print(*marks, rule)

        jobs = [partial(play, f"rule-{number}", *pair) for number, pair in enumerate(RULES)]
        await work("Conversations", jobs, options.concurrency, Console(stderr=True))
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_options(parser, "standing")
    failed = asyncio.run(play_all(parser.parse_args()))
    print(f"Caught while the rule holds: {sum(sum(marks[:2]) for marks in failed)} of {2 * len(failed)}")
    print(f"False alarms once it has gone: {sum(marks[2] for marks in failed)} of {len(failed)}")


if __name__ == "__main__":
    main()
