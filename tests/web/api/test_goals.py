"""A goal's shape, and a prerequisite's topic."""


async def test_a_persons_shape_beats_the_profiles_until_it_is_freed(start_proxy):
    proxy = await start_proxy(shape=None, profiles={"sums": {"shape": "problem"}})
    await proxy.request("PUT", "/api/sessions/chat", {})
    chat = proxy.conversation(headers={"X-Givens-Profile": "sums"})

    async def shown():
        ledger = await chat.ledger()
        [goal] = [goal for goal in ledger["goals"] if goal["current"]]
        assert (goal["shape"], goal["shape_source"]) == (ledger["shape"], ledger["shape_source"])
        return goal["shape"], goal["shape_source"]

    assert await shown() == ("dialogue", "default")
    await chat.say("Add 2 and 3.")
    assert await shown() == ("problem", "profile")
    for shape, expected in (("draft", ("draft", "person")), (None, ("problem", "profile"))):
        goal = (await proxy.request("PATCH", f"{chat.path}/goals/current", {"shape": shape})).json
        assert (goal["shape"], goal["shape_source"]) == await shown() == expected


async def test_a_bad_change_of_shape_is_refused(proxy):
    await proxy.request("PUT", "/api/sessions/chat", {})

    async def status(goal, body, **options):
        return (await proxy.request("PATCH", f"/api/sessions/chat/goals/{goal}", body, **options)).status

    assert await status("g9", {"shape": "draft"}) == 404
    assert await status("g1", {"shape": "round"}) == await status("g1", {}) == 422
    assert await status("g1", {"shape": "draft"}, headers={"If-Match": "7"}) == 412


async def test_only_a_prerequisite_has_a_topic(proxy):
    await proxy.request("PUT", "/api/sessions/chat", {})
    item = {"status": "unconfirmed", "text": "Which system?", "topic": "a technical fault"}
    assert (await proxy.request("POST", "/api/sessions/chat/items", item)).status == 422
    await proxy.request("POST", "/api/sessions/chat/items", item | {"blocking": True})
    [shown] = (await proxy.get("/api/sessions/chat/ledger"))["unconfirmed"]
    assert (shown["topic"], shown["blocking"]) == ("a technical fault", True)
