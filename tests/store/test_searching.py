from urllib.parse import urlencode

from tests.support.traffic import settle
from tests.support.upstream import turn


async def test_search_ignores_case_accents_and_order_and_knows_every_goal(stored_proxy):
    async def found(words):
        listed = await stored_proxy.get(f"/api/sessions?{urlencode({'q': words})}")
        return [(session["id"], session["title"]) for session in listed["sessions"]]

    await stored_proxy.conversation("other").say("Plan a picnic in the street.")
    chat = stored_proxy.conversation("Order_7")
    await chat.say("Write to the ÉCOLE in the Hauptstraße.", turn("goal"))
    await settle(chat)
    # The user goes back and changes the first message, which leaves that goal on another branch.
    chat.messages.clear()
    for goal in ("Переведи ПИСЬМО.", f"Plan {'a long, ' * 30}trip to 東京タワー."):
        await chat.say(goal, turn("goal", goal="new"))
        await settle(chat)
    last_used = (await stored_proxy.get(chat.path))["updated_at"]
    item = (await chat.ledger())["confirmed"][0]["id"]
    await stored_proxy.request("PATCH", f"{chat.path}/items/{item}", {"text": "Plan a 100% free day."})

    session = await stored_proxy.get(chat.path)
    assert session["updated_at"] == last_used
    wanted = ("école", "ECOLE", "e\u0301cole", "HAUPTSTRASSE", "письмо", "東京", "day, plan", "100%", "order_7 free")
    for words in (*wanted, session["ref"]):
        assert await found(words) == [("Order_7", "Plan a 100% free day.")], words
    for words in ("école picnic", "p_an", "p%n", "\x00"):
        assert await found(words) == [], words

    await stored_proxy.request("PATCH", f"{chat.path}/items/{item}", {"status": "withdrawn"})
    assert await found("free") == [("Order_7", "")]
