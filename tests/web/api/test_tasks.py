import json

import pytest

from tests.support.traffic import settle
from tests.support.upstream import turn


@pytest.mark.parametrize("shape", ["problem", "dialogue"])
async def test_a_task_holds_nothing_that_was_withdrawn_corrected_or_reworded(start_proxy, shape):
    proxy = await start_proxy(shape=shape)
    chat = proxy.conversation()
    await chat.say(
        "What does it cost? We stay 3 nights. We have a dog. We go by bus.", turn("goal", "condition"), "270"
    )
    await settle(chat)
    await chat.say("Sorry, 5 nights, not 3.", turn("condition", corrects=[("We stay", "3", "5")]), "450")
    await settle(chat)
    ids = {item["text"]: item["id"] for item in (await chat.ledger())["confirmed"]}
    await proxy.request("PATCH", f"{chat.path}/items/{ids['We have a dog.']}", {"status": "withdrawn"})
    await proxy.request("PATCH", f"{chat.path}/items/{ids['We go by bus.']}", {"text": "We go by train."})

    [task] = await proxy.get(f"{chat.path}/task?answer=1")
    for text in (task["question"], " ".join(task["shards"])):
        assert all(holding in text for holding in ("What does it cost?", "We stay 5 nights.", "We go by train."))
    assert not any(gone in json.dumps(task) for gone in ("3", "Sorry", "dog", "bus", "270", "450"))

    branch = proxy.conversation((await proxy.request("POST", f"{chat.path}/branches")).json["ref"])
    assert await branch.texts() == ["What does it cost?", "We stay 5 nights.", "We go by train."]
