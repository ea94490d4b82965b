"""Webhooks, as a receiver gets them and checks them with the standard's own library."""

import asyncio
import json

import pytest
from aiohttp import web
from standardwebhooks.webhooks import Webhook

from givens import AsyncGivens
from givens.cli.diagnosis.database import check_webhooks
from givens.settings import load_settings
from tests.support.fields import SCHEMA, giving
from tests.support.operations import until

SECRET = "whsec_" + "c2VjcmV0" * 4
PATH = "/api/sessions/chat"


class Receiver:
    def __init__(self, upstream):
        self.got, self.ids, self.status, self.hangs = [], [], 200, False
        upstream.routes["/v1/hook"] = self._receive
        self.settings = {"webhooks": {"crm": {"url": f"{upstream.url}/hook", "secret": SECRET}}}

    async def _receive(self, request):
        payload = Webhook(SECRET).verify(await request.read(), dict(request.headers))
        self.ids.append(request.headers["webhook-id"])
        if self.hangs:
            await asyncio.Event().wait()
        self.got += [payload] * (self.status == 200)
        return web.Response(status=self.status, headers={"location": "/v1/models"})


@pytest.fixture
def receiver(upstream):
    return Receiver(upstream)


async def test_fields_blocks_and_restarts_are_told_without_the_conversation(start_proxy, database_url, receiver):
    proxy = await start_proxy(database=database_url, **receiver.settings)
    await proxy.request("PUT", f"{PATH}/fields", SCHEMA)
    chat = proxy.conversation()
    await chat.say("A table for the two of us.", giving(("How many", "2")))
    await chat.say("On the second of May.", giving(("Which day", "2031-05-02")))
    guests = (await proxy.get(f"{PATH}/fields"))["questions"]["guests"]["id"]
    await proxy.request("PATCH", f"{PATH}/items/{guests}", {"status": "confirmed", "text": "3"})
    await until(lambda: len(receiver.got) == 6)

    told = sorted(receiver.got, key=lambda payload: (payload["data"]["version"], payload["type"]))
    assert [(payload["type"], payload["data"].get("changed")) for payload in told] == [
        ("fields.changed", ["guests"]),
        ("turn.blocked", None),
        ("fields.changed", ["day"]),
        ("fields.completed", ["day"]),
        ("turn.restarted", None),
        ("fields.changed", ["guests"]),
    ]
    expected = {"session": "chat", "tenant": "default", "values": {"guests": 3, "day": "2031-05-02"}}
    assert told[-1]["data"].items() >= expected.items()
    assert not any(words in json.dumps(told) for words in ("two of us", "second of May", "Which day"))


async def test_a_reply_that_is_delivered_unmet_is_told(start_proxy, upstream, receiver):
    proxy = await start_proxy(policy={"checks": [{"kind": "words", "max": 1}]}, **receiver.settings)
    await proxy.conversation().say("Say hello.")
    await until(lambda: receiver.got)
    assert [payload["type"] for payload in receiver.got] == ["reply.unmet"]


async def answered(givens, session):
    await givens.session(session).declare(SCHEMA)
    guests = (await givens.session(session).fields()).questions["guests"]
    await givens.session(session).edit(guests.id, status="confirmed", text="2")


async def test_a_failing_receiver_shows_and_later_gets_all_but_what_was_erased(start_proxy, database_url, receiver):
    async def is_shown():
        return b"Webhooks are not reaching crm" in (await proxy.request("GET", "/")).body

    async def none_waits():
        return b'givens_webhooks_waiting{receiver="crm"} 0' in (await proxy.request("GET", "/metrics")).body

    receiver.status, settings = 307, {"database": database_url} | receiver.settings
    proxy = await start_proxy(**settings)
    async with AsyncGivens(**settings) as givens:
        for session in ("kept", "erased"):
            await answered(givens, session)
        await until(is_shown)
        assert not await none_waits()
        [finding] = await check_webhooks(load_settings(**settings))
        assert (finding.verdict, finding.detail) == ("fail", "crm: 2 wait, as it answered with status 307.")
        await givens.session("erased").erase()
        receiver.status = 200
        await until(none_waits)
    assert [payload["data"]["session"] for payload in receiver.got] == ["kept"]


async def test_what_a_replica_was_sending_when_it_stopped_is_sent_by_another(database_url, receiver, monkeypatch):
    monkeypatch.setattr("givens.webhooks._LEASE_SECONDS", 1)
    receiver.hangs = True
    async with AsyncGivens(database=database_url, **receiver.settings) as first:
        await answered(first, "chat")
        await until(lambda: receiver.ids)
    receiver.hangs = False
    async with AsyncGivens(database=database_url, **receiver.settings):
        await until(lambda: receiver.got)
    assert receiver.ids == receiver.ids[:1] * 2
