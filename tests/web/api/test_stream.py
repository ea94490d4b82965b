"""A session's changes as server-sent events."""

import json

from tests.support.traffic import PEOPLE, blocked


async def until(name, response):
    """The events up to and including the next one called `name`."""
    events = []
    while not events or events[-1]["event"] != name:
        lines = (await response.content.readuntil(b"\n\n")).decode().strip().splitlines()
        assert lines, "the stream has ended"
        fields = dict(line.split(": ", 1) for line in lines)
        if "data" in fields:
            events.append(fields | {"data": json.loads(fields["data"])})
    return events


async def test_a_change_on_another_replica_arrives_and_erasure_ends_the_stream(start_proxy, database_url):
    here, there = await start_proxy(database=database_url), await start_proxy(database=database_url)
    chat = await blocked(there)
    async with here.http.get(f"{here.url}{chat.path}/stream") as response:
        [first] = await until("ledger", response)
        assert [item["text"] for item in first["data"]["unconfirmed"]] == [PEOPLE]

        await there.request("POST", f"{chat.path}/items", {"status": "confirmed", "text": "By train."})
        entry, ledger = await until("ledger", response)
        assert (entry["data"]["type"], ledger["data"]) == ("inserted", await chat.ledger())

        await there.request("DELETE", chat.path)
        await until("erased", response)
        assert await response.content.read() == b""


async def test_a_client_that_reconnects_gets_just_what_it_missed(proxy):
    chat = await blocked(proxy)
    log = (await proxy.get(f"{chat.path}/events"))["events"]
    async with proxy.http.get(f"{proxy.url}{chat.path}/stream?seconds=0", headers={"Last-Event-ID": "2"}) as response:
        *entries, ledger = await until("ledger", response)
    assert [entry["data"] for entry in entries] == log[2:]
    assert ledger["id"] == str(log[-1]["seq"])
