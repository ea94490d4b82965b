from tests.support.traffic import settle
from tests.support.upstream import turn


async def test_a_copy_has_one_branch_with_its_edits_and_goes_its_own_way(stored_proxy, upstream):
    proxy = stored_proxy
    await proxy.request("PUT", "/api/sessions/chat", {})
    chat = proxy.conversation()
    await proxy.request("POST", f"{chat.path}/items", {"status": "confirmed", "text": "By train."})
    await chat.say("Plan a trip.", turn("goal"))
    await settle(chat)
    shared = list(chat.messages)
    await chat.say("To Oslo.", turn("condition"))

    async def copy(**body):
        return proxy.conversation((await proxy.request("POST", f"{chat.path}/copies", body)).json["id"])

    other = await copy(messages=shared)
    other.messages = shared
    assert await other.texts() == ["By train.", "Plan a trip."]
    await other.say("To Rome.", turn("condition"))
    assert await other.texts() == ["By train.", "Plan a trip.", "To Rome."]
    assert await chat.texts() == await (await copy()).texts() == ["By train.", "Plan a trip.", "To Oslo."]
    assert (await proxy.get("/api/stats"))["turns"] == 3
