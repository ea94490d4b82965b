"""What can be done to a session as a whole, on both databases."""

from givens.evals.tasks import load_tasks
from tests.support.traffic import blocked, trip
from tests.support.upstream import turn


async def test_a_session_is_created_once_and_erased_whole(stored_proxy):
    made = await stored_proxy.request("PUT", "/api/sessions/trip", {})
    chat = await blocked(stored_proxy)
    again = await stored_proxy.request("PUT", chat.path, {})
    assert (again.json["created_at"], again.json["turns"]) == (made.json["created_at"], 1)

    assert (await stored_proxy.request("DELETE", chat.path)).status == 204
    for part in ("", "/ledger", "/brief", "/turns", "/events", "/recap", "/export", "/stream"):
        assert (await stored_proxy.request("GET", chat.path + part)).status == 404
    stats = await stored_proxy.get("/api/stats")
    assert (stats["turns"], stats["questions"]) == (0, [])


async def test_pages_of_sessions_turns_and_events_join_up(stored_proxy):
    chat = await trip(stored_proxy)
    for name in "abcd":
        await stored_proxy.request("PUT", f"/api/sessions/{name}", {})

    for path, name in (
        ("/api/sessions", "sessions"),
        (f"{chat.path}/turns", "turns"),
        (f"{chat.path}/events", "events"),
    ):
        whole, pages = await stored_proxy.get(path), [await stored_proxy.get(f"{path}?limit=3")]
        while pages[-1]["next"]:
            pages.append(await stored_proxy.get(f"{path}?limit=3&after={pages[-1]['next']}"))
        assert len(pages) > 1
        assert [row for page in pages for row in page[name]] == whole[name]
    assert (await stored_proxy.request("GET", "/api/sessions?after=nan_1")).status == 422


async def test_another_providers_key_reaches_nothing(stored_proxy):
    chat = await blocked(stored_proxy)
    [block] = (await stored_proxy.get(f"{chat.path}/turns"))["turns"]

    async def as_stranger(method, path):
        return await stored_proxy.request(method, path, headers={"Authorization": "Bearer sk-other"})

    assert (await as_stranger("GET", "/api/sessions")).json["sessions"] == []
    stats = (await as_stranger("GET", "/api/stats")).json
    assert (stats["turns"], stats["questions"]) == (0, [])
    for method, path in (
        ("GET", f"{chat.path}/export"),
        ("GET", f"{chat.path}/stream"),
        ("GET", "/sessions/trip"),
        ("PUT", f"{chat.path}/turns/{block['node']}/needless"),
        ("DELETE", chat.path),
    ):
        assert (await as_stranger(method, path)).status == 404


async def test_a_requested_restart_happens_once(stored_proxy):
    chat = stored_proxy.conversation()
    await chat.say("Name a colour.")
    await stored_proxy.request("POST", f"{chat.path}/restart")
    assert (await chat.say("Another.")).decision == ("restart", "requested")
    assert (await chat.say("Thanks.", turn("remark", wants="talk"))).decision == ("pass", "none")


async def test_a_branch_inherits_only_what_is_confirmed_and_then_goes_its_own_way(stored_proxy, upstream):
    chat = await trip(stored_proxy)
    await stored_proxy.request("POST", f"{chat.path}/items", {"status": "assumption", "text": "No city tax."})
    before = await chat.ledger()

    branch = stored_proxy.conversation((await stored_proxy.request("POST", f"{chat.path}/branches")).json["id"])
    ledger = await branch.ledger()
    assert await branch.texts() == [text for text in await chat.texts() if text != "Sorry, it is 5 nights."]
    assert ledger["assumptions"] == ledger["withdrawn"] == ledger["drafts"] == []

    assert (await branch.say("Give it in dollars.", turn("condition"))).decision[0] == "restart"
    [sent] = [message["content"] for message in upstream.prompt]
    assert "staying 5 nights" in sent
    assert not any(text in sent for text in ("3 nights", "city tax", "1,800"))
    assert await chat.ledger() == before


async def test_the_recap_keeps_assumptions_apart_and_leaves_out_what_was_withdrawn(stored_proxy):
    chat = await trip(stored_proxy)
    await stored_proxy.request("POST", f"{chat.path}/items", {"status": "assumption", "text": "No city tax."})
    recap = (await stored_proxy.get(f"{chat.path}/recap"))["recap"]
    confirmed, assumed = ([part for part in recap.split("\n\n") if text in part] for text in ("5 nights", "city tax"))
    assert len(confirmed) == len(assumed) == 1
    assert confirmed != assumed
    assert "3 nights" not in recap
    assert (await chat.say("/ledger")).text == recap


async def test_verify_sends_the_brief_afresh_and_reports_disagreement(stored_proxy, upstream):
    chat = await trip(stored_proxy, temperature=0)
    brief, before = (await stored_proxy.get(f"{chat.path}/brief"))["messages"], await chat.ledger()
    upstream.replies.extend(["It is 2040.", "2040", "So 1800.", "Total: 2040"])

    found = (await stored_proxy.request("POST", f"{chat.path}/verify", {"runs": 4})).json
    assert (found["agree"], found["agreement"], found["ending"]) == (False, 0.75, "2040")
    assert [(body["messages"], body["temperature"]) for body in upstream.answered[-4:]] == [(brief, 1)] * 4
    assert await chat.ledger() == before


async def test_verify_says_what_it_lacks(proxy):
    await proxy.request("PUT", "/api/sessions/new", {})
    assert (await proxy.request("POST", "/api/sessions/new/verify")).json["error"]["code"] == "empty_brief"
    await proxy.request("POST", "/api/sessions/new/items", {"status": "confirmed", "text": "Add 2 and 3."})
    assert (await proxy.request("POST", "/api/sessions/new/verify")).json["error"]["code"] == "model_required"
    assert len((await proxy.request("POST", "/api/sessions/new/verify", {"model": "model"})).json["answers"]) == 3


async def test_an_exported_task_is_one_that_the_evaluation_reads(proxy, tmp_path):
    chat = await trip(proxy, system="Be brief.")
    await proxy.request("POST", f"{chat.path}/items", {"status": "confirmed", "text": "No city tax."})
    goal, facts, _, breakfast = (message["content"] for message in chat.messages if message["role"] == "user")

    for answer, kind in (("2040", "math"), ("too+much", "text")):
        (tmp_path / "task.json").write_bytes((await proxy.request("GET", f"{chat.path}/task?answer={answer}")).body)
        [task] = load_tasks(tmp_path / "task.json").tasks
        assert (task.kind, task.system) == (kind, "Be brief.")
    assert [shard.text for shard in task.shards] == [goal, facts.replace("3", "5"), breakfast, "No city tax."]
    assert "staying 5 nights" in task.question
    assert "2,040" not in task.question, "the model's own answer would give the task away"
