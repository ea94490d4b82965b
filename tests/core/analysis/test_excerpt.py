"""However long a conversation grows, the analyst's prompt and its reply fit a local model's default window."""

import json
from itertools import count

import pytest

from givens.core.gate.policy import Policy, Prerequisite
from givens.llm import litellm_client
from givens.llm.analyst.form.analyst import FormAnalyst
from tests.support.service import Service

WINDOW = 4096
DECLARED = tuple(
    Prerequisite(name=name, question=f"Which {name} do you use?", description=f"The {name}", values=("old", "new"))
    for name in ("system", "browser", "plan")
)


class Filler:
    """Stands in for the analyst's client, and answers so that every part of the next excerpt is full."""

    def __init__(self):
        self.asked, self.goal = [], "same"

    async def ask(self, messages, call, limit, **_):
        self.asked.append((messages, limit))
        shown = json.loads(messages[-1]["content"])
        segments, items = list(shown.get("segments", ())), list(shown.get("items", ()))
        quotes = shown.get("reply", "").split(". ")[:4]
        form = {
            "labels": dict.fromkeys(segments, "condition"),
            "shape": "problem",
            "goal": self.goal,
            "corrections": [{"segment": by, "item": item, "old": "*"} for by in segments[:1] for item in items[-3:]],
            "findings": [{"kind": "assumption", "quote": quote} for quote in quotes[:1]],
            "results": [{"quote": quote, "depends_on": items[:1]} for quote in quotes],
        }
        return {"message": {"role": "assistant", "content": json.dumps(form)}}


@pytest.mark.parametrize(
    "policy",
    [Policy(shape="problem"), Policy(shape="draft", prerequisites=DECLARED, gate="off")],
    ids=["read before the reply", "read with the reply"],
)
def test_the_largest_prompt_in_english_fits_with_its_reply(policy):
    numbers, client = count(1), Filler()

    def prose(sentences):
        return " ".join(
            f"The delivery for order {next(numbers)} should reach our shop in Leeds well before noon."
            for _ in range(sentences)
        )

    messages = [{"role": "system", "content": prose(20)}]
    with Service(FormAnalyst(client), policy) as service:
        for number in range(12):
            client.goal = "new" if number < 8 else "same"
            messages.append({"role": "user", "content": prose(60 if number > 9 else 25)})
            plan = service.begin(messages)
            messages.append(service.finish(plan, {"role": "assistant", "content": prose(60)}))

    counter = litellm_client._litellm().token_counter
    sizes = [counter(model="gpt-4", messages=asked) + limit for asked, limit in client.asked]
    assert WINDOW * 0.7 < max(sizes) <= WINDOW
