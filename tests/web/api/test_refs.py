"""Two provider keys can use one session id. A ref names one of the two."""

import pytest

from tests.support.operations import CHAT, HELLO, bearer

ITEM = {"status": "confirmed", "text": "No meat."}
WRITES = [
    ("PUT", "", {}),
    ("DELETE", "", None),
    ("POST", "/items", ITEM),
    ("PATCH", "/items/i2", {"status": "withdrawn"}),
    ("PATCH", "/goals/current", {"shape": "draft"}),
    ("POST", "/restart", None),
    ("POST", "/branches", None),
    ("POST", "/verify", None),
    ("PUT", "/turns/1/needless", None),
]
READS = ("", "/ledger", "/brief", "/recap", "/turns", "/turns/1", "/events", "/export")


@pytest.fixture
async def refs(stored_proxy):
    for name in ("Ann", "Bob"):
        await stored_proxy.conversation("chat", headers=bearer(f"sk-{name}")).say(f"Greet {name}.")
    return {row["title"][6:9]: row["ref"] for row in (await stored_proxy.get("/api/sessions"))["sessions"]}


async def test_no_call_goes_to_an_id_that_fits_two_sessions(stored_proxy, refs):
    for method, path, body in [*WRITES, *(("GET", path, None) for path in READS)]:
        answer = await stored_proxy.request(method, f"/api/sessions/chat{path}", body)
        error = answer.json["error"]
        assert (answer.status, error["code"], set(error["refs"])) == (409, "ambiguous_session", set(refs.values()))
        assert refs["Ann"] in error["message"]
    assert len((await stored_proxy.get("/api/sessions"))["sessions"]) == 2
    assert (
        await stored_proxy.request("POST", "/api/sessions/chat/items", ITEM, headers=bearer("sk-Ann"))
    ).status == 201


async def test_a_ref_reads_edits_and_erases_its_own_session_alone(stored_proxy, refs):
    ann = f"/api/sessions/{refs['Ann']}"
    for path in READS:
        text = (await stored_proxy.request("GET", ann + path)).body.decode()
        assert ("Greet Ann" in text, "Greet Bob" in text) == (True, False), path
    await stored_proxy.request("POST", f"{ann}/items", ITEM)
    assert "No meat" in (await stored_proxy.get(f"{ann}/recap"))["recap"]
    assert "No meat" not in (await stored_proxy.get(f"/api/sessions/{refs['Bob']}/recap"))["recap"]

    assert (await stored_proxy.request("DELETE", ann)).status == 204
    for method in ("GET", "PUT", "DELETE"):
        assert (await stored_proxy.request(method, ann)).status == 404
    assert [row["ref"] for row in (await stored_proxy.get("/api/sessions"))["sessions"]] == [refs["Bob"]]
    assert (await stored_proxy.request("DELETE", "/api/sessions/chat")).status == 204


async def test_a_ref_is_no_way_into_another_keys_session(stored_proxy, refs):
    async def chat(key, ref):
        return await stored_proxy.request("POST", CHAT, HELLO, headers=bearer(key, X_Session_Id=ref))

    own = await chat("sk-Ann", refs["Ann"])
    assert (own.status, own.headers["x-session-id"]) == (200, "chat")
    assert (await stored_proxy.get(f"/api/sessions/{refs['Ann']}"))["turns"] == 2
    assert (await chat("sk-Bob", refs["Ann"])).status == 404
    assert (await stored_proxy.request("GET", f"/api/sessions/{refs['Ann']}", headers=bearer("sk-Bob"))).status == 404
    mistyped = refs["Ann"][:-12] + "0" * 12
    assert (await stored_proxy.request("DELETE", f"/api/sessions/{mistyped}")).status == 404


async def test_an_erasure_names_the_branches_that_keep_its_words_or_erases_them_too(stored_proxy):
    async def branch(name):
        return (await stored_proxy.request("POST", f"/api/sessions/{name}/branches")).json

    for name in ("chat", "other"):
        await stored_proxy.conversation(name).say("Greet Ann.")
    child = await branch("chat")
    grandchild, unrelated = await branch(child["id"]), await branch("other")
    page = (await stored_proxy.request("GET", "/sessions/chat")).body.decode()
    assert [each["ref"] in page for each in (child, grandchild, unrelated)] == [True, True, False]

    assert (await stored_proxy.request("DELETE", f"/api/sessions/{child['id']}")).json == {"branches": [grandchild]}
    assert (await stored_proxy.request("DELETE", "/api/sessions/chat?branches=true")).status == 204
    assert {row["id"] for row in (await stored_proxy.get("/api/sessions"))["sessions"]} == {"other", unrelated["id"]}
