"""Reading and editing a ledger over REST, on both databases."""

import asyncio

from tests.support.exports import expanded
from tests.support.traffic import PEOPLE, blocked, trip


async def patch(chat, status, text, headers=None, **change):
    [item] = [item for item in (await chat.ledger())[status] if text in item["text"]]
    return await chat.proxy.request("PATCH", f"{chat.path}/items/{item['id']}", change["to"], headers=headers)


async def brief(chat):
    return (await chat.proxy.get(f"{chat.path}/brief"))["messages"][-1]["content"]


async def test_each_edit_shows_in_the_brief_and_the_next_turn_sends_it(stored_proxy, upstream):
    chat = await trip(stored_proxy)

    await patch(chat, "confirmed", "90 euros", to={"text": "The hotel is 75 euros."})
    assert "75 euros" in await brief(chat)
    assert "90 euros" not in await brief(chat)

    await patch(chat, "confirmed", "Breakfast is extra", to={"status": "withdrawn"})
    assert "Breakfast is extra" not in await brief(chat)
    await patch(chat, "withdrawn", "Breakfast is extra", to={"status": "confirmed"})
    assert "Breakfast is extra" in await brief(chat)

    await stored_proxy.request("POST", f"{chat.path}/items", {"status": "assumption", "text": "No city tax."})
    confirmed = await patch(chat, "assumptions", "city tax", to={"status": "confirmed"})
    assert (confirmed.json["status"], confirmed.json["source"]["role"]) == ("confirmed", "rest")

    assert (await chat.say("And now?")).decision == ("restart", "edit")
    assert all(text in upstream.prompt[-1]["content"] for text in ("75 euros", "Breakfast is extra", "No city tax."))


async def test_the_ledger_can_be_read_as_it_stood_after_an_earlier_turn(stored_proxy):
    chat = await trip(stored_proxy)
    first, second, third = [await stored_proxy.get(f"{chat.path}/ledger?turn={turn}") for turn in (1, 2, 3)]
    assert [(item["text"], item["blocking"]) for item in first["unconfirmed"]] == [(PEOPLE, True)]
    assert "We are 4 adults, staying 3 nights." in [item["text"] for item in second["confirmed"]]
    assert [item["text"] for item in third["assumptions"]] == ["Breakfast is included."]
    assert await stored_proxy.get(f"{chat.path}/ledger?turn=99") == await chat.ledger()


async def test_of_two_edits_from_one_version_only_one_wins(stored_proxy):
    chat = await blocked(stored_proxy)
    seen = {"If-Match": (await stored_proxy.request("GET", f"{chat.path}/ledger")).headers["etag"]}
    adding = [{"status": "confirmed", "text": text} for text in ("By train.", "By air.")]
    answers = await asyncio.gather(
        *(stored_proxy.request("POST", f"{chat.path}/items", item, headers=seen) for item in adding)
    )
    assert sorted(answer.status for answer in answers) == [201, 412]
    assert (await patch(chat, "unconfirmed", PEOPLE, seen, to={"status": "withdrawn"})).status == 412
    assert (len(await chat.texts()), await chat.texts("unconfirmed")) == (2, [PEOPLE])


async def test_a_bad_edit_is_refused_in_one_sentence_and_changes_nothing(proxy):
    chat = await blocked(proxy)
    before = await chat.ledger()
    goal = f"{chat.path}/items/{before['confirmed'][0]['id']}"
    for method, path, body, status, cause in (
        ("POST", f"{chat.path}/items", {"status": "confirmed", "text": " "}, 422, "`text`"),
        ("POST", f"{chat.path}/items", {"status": "true", "text": "x"}, 422, "`status`"),
        ("POST", f"{chat.path}/items", {"status": "confirmed", "text": "x", "blocking": True}, 422, "can block"),
        ("POST", "/api/sessions/nobody/items", {"status": "confirmed", "text": "x"}, 404, "no such session"),
        ("PATCH", f"{chat.path}/items/i999", {"text": "x"}, 404, "no such item"),
        ("PATCH", goal, {}, 422, "give a status"),
        ("PATCH", goal, {"blocking": True}, 422, "can block"),
        ("PATCH", goal, {"status": "withdrawn", "text": "x"}, 422, "cannot be reworded"),
    ):
        answer = await proxy.request(method, path, body)
        assert answer.status == status, body
        assert cause in answer.json["error"]["message"]
    assert await chat.ledger() == before


async def test_nul_and_lone_surrogates_come_back_as_they_were_said(stored_proxy):
    text = "Odd \0 and \ud83d text"
    body = {"model": "m\0\ud83d", "messages": [{"role": "user", "content": text}]}
    assert (
        await stored_proxy.request("POST", "/v1/chat/completions", body, headers={"X-Session-Id": "odd"})
    ).status == 200

    whole = await stored_proxy.get("/api/sessions/odd/export")
    assert [item["text"] for item in whole["ledger"]["confirmed"]] == [text]
    assert (expanded(whole)[0]["received"], whole["turns"][0]["model"]) == (body["messages"], body["model"])
    assert len((await stored_proxy.get("/api/sessions?q=odd+%00"))["sessions"]) == 1
    for page in ("/", "/sessions", "/sessions/odd", f"/sessions/odd/turns/{whole['turns'][0]['node']}"):
        assert (await stored_proxy.request("GET", page)).status == 200
