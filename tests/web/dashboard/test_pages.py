"""The dashboard's pages, as HTML."""

import re

from givens.service.keys import new_key
from givens.store.database import Database
from givens.store.keys import SqlKeys
from tests.support.traffic import blocked
from tests.support.upstream import calling, turn

PAGES = ("/", "/sessions", "/sessions/trip", "/playground?session=trip")


async def fetch(proxy, path, **options):
    answer = await proxy.request("GET", path, **options)
    return answer.status, answer.body.decode()


async def test_a_foreign_origin_or_host_is_refused_everywhere(proxy):
    chat = await blocked(proxy)
    calls = [("GET", path) for path in (*PAGES, "/metrics", "/api/stats", f"{chat.path}/stream")]
    for method, path in (*calls, ("DELETE", chat.path), ("POST", f"{chat.path}/branches")):
        for headers in ({"Origin": "https://other.example"}, {"Origin": "null"}, {"Host": "other.example"}):
            answer = await proxy.request(method, path, headers=headers)
            assert answer.status == 403, (path, headers)
            assert "access-control-allow-origin" not in answer.headers
    assert len((await proxy.get("/api/sessions"))["sessions"]) == 1


async def test_pages_load_nothing_from_elsewhere_and_cannot_be_framed(proxy):
    await blocked(proxy)
    for path in (*PAGES, "/docs"):
        answer = await proxy.request("GET", path)
        assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(
            answer.headers["content-security-policy"].split("; ")
        )
        for source in set(re.findall(r'<(?:script|link|img)[^>]* (?:src|href)="([^"]+)"', answer.body.decode())):
            assert source.startswith("/static/")
            assert (await proxy.request("GET", source)).status == 200


async def test_a_read_key_gets_no_controls_and_another_tenant_no_sessions(start_proxy, tmp_path):
    await blocked(await start_proxy())
    database, secrets = Database(f"sqlite:///{tmp_path}/givens.db"), {}
    for tenant, role in (("default", "read"), ("default", "admin"), ("other", "admin")):
        secrets[tenant, role], key = new_key(tenant, role, "")
        await SqlKeys(database).add(key)
    await database.close()
    proxy = await start_proxy()

    for path in PAGES:
        read, admin, other = [(await fetch(proxy, path, headers={"X-Givens-Key": key}))[1] for key in secrets.values()]
        assert "How many people" in read or "Lisbon" in read
        assert "data-call" not in read
        assert ("data-call" in admin) == ("trip" in path)
        assert "How many people" not in other
        assert "Lisbon" not in other


async def test_a_bad_address_gets_a_page_with_the_cause(proxy):
    await blocked(proxy)
    for path, status, cause in (
        ("/sessions/nobody", 404, "There is no such session."),
        ("/sessions?since=yesterday", 422, "it should be a time, such as"),
        ("/sessions/trip/turns/999", 404, "There is no such turn."),
        ("/sessions/trip?turn=-1", 422, "<code>turn</code> is not valid: it should be greater than or equal to 0."),
        ("/?range=forever", 422, "<code>range</code> is not valid"),
        ("/sessions?since=0001-01-01T00:00%2B14:00&until=9999-12-31T23:59-14:00&action=", 200, "Lisbon"),
    ):
        found, page = await fetch(proxy, path)
        assert (found, "<html" in page, cause in page) == (status, True, True), path


async def test_a_browser_gets_a_page_for_any_refusal_and_a_program_gets_json(proxy):
    for path, cause in (
        ("/nowhere", "There is no page at this address."),
        ("/api/sessions/x/export", "no such session"),
    ):
        status, page = await fetch(proxy, path, headers={"Accept": "text/html"})
        assert (status, cause in page, "Check the address." in page) == (404, True, True)
        assert (await proxy.request("GET", path)).json["error"]["code"] == "not_found"


async def test_the_playground_does_not_go_on_with_an_apps_session(proxy):
    await blocked(proxy)
    _, page = await fetch(proxy, "/playground?session=trip")
    assert ("belongs to an app" in page, 'id="chat"' in page) == (True, False)


async def test_a_paying_key_reaches_nobodys_sessions_and_an_access_key_never_pays(proxy, upstream):
    await blocked(proxy)
    body = {"model": "model", "messages": [{"role": "user", "content": "Hello."}]}
    for paying, sent in (("sk-test", "Bearer sk-test"), (new_key("default", "admin")[0], None)):
        headers = {"X-Session-Id": "trip", "X-Givens-Provider-Key": paying}
        await proxy.request("POST", "/v1/chat/completions", body, headers=headers)
        assert upstream.headers[-1].get("authorization") == sent
    assert [session["title"][:5] for session in (await proxy.get("/api/sessions"))["sessions"]] == ["Hello", "What "]


async def test_tool_calls_attachments_and_abandoned_branches_are_shown(proxy):
    chat = proxy.conversation(tools=[{"type": "function", "function": {"name": "weather"}}])
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    await chat.say(
        [{"type": "text", "text": "Is it sunny here?"}, picture], turn("goal"), calling("weather", day="today")
    )
    await chat.tool_result("Sun, 21 degrees", reply="Yes.")
    await chat.say("And tomorrow?")
    del chat.messages[-2:]
    await chat.say("And on Friday?")

    _, page = await fetch(proxy, "/sessions/chat")
    assert all(text in page for text in ("weather(", "image_url", "Sun, 21 degrees", "1 decision on other branches"))
    assert "And tomorrow?" not in page
    decisions = [(await fetch(proxy, link))[1] for link in re.findall(r'href="(/sessions/ref_\w+/turns/\d+)"', page)]
    assert ["And tomorrow?" in shown for shown in decisions] == [False, False, False, True]


async def test_a_long_conversation_is_shown_a_part_at_a_time(proxy):
    chat = proxy.conversation()
    for number in range(1, 100):
        chat.messages += [{"role": "user", "content": f"Question {number}."}, {"role": "assistant", "content": "Yes."}]
    await chat.say("Question 100.")

    async def shown(path):
        page = (await fetch(proxy, path))[1]
        turns = list(map(int, re.findall(r'id="turn-(\d+)"', page)))
        assert turns == list(range(turns[0], turns[-1] + 1))
        links = {name: href for href, name in re.findall(r'href="([^"]+)">(First|Earlier|Later|Latest)<', page)}
        return (turns[0], turns[-1]), links, "Withdraw<" in page

    turns, links, _ = await shown("/sessions/chat")
    assert (turns, list(links)) == ((61, 100), ["First", "Earlier"])
    for name, expected in (("Earlier", (21, 60)), ("First", (1, 40)), ("Later", (41, 80)), ("Latest", (61, 100))):
        turns, links, editable = await shown(links[name])
        assert (turns, editable) == (expected, True)
    assert (await shown("/sessions/chat?turn=30"))[::2] == ((11, 50), False)


async def test_a_long_tool_loop_and_a_long_message_do_not_make_a_long_page(proxy):
    chat = proxy.conversation(tools=[{"type": "function", "function": {"name": "look"}}])
    chat.messages.append({"role": "user", "content": "Find the fault."})
    for number in range(100):
        result = {"role": "tool", "tool_call_id": f"call_{number}", "content": f"Result {number}."}
        chat.messages += [calling("look", f"call_{number}"), result]
    chat.messages[-1]["content"] += "x" * 100_000
    await chat.send()

    _, page = await fetch(proxy, "/sessions/chat")
    conversation = page.partition('id="ledger"')[0]
    assert conversation.count('class="bubble') == 80
    assert "80,010 more characters" in conversation
    explain = re.search(r'href="([^"]+/turns/\d+)"', page)[1]
    assert ["Result 0." in (await fetch(proxy, explain + query))[1] for query in ("", "?all=1")] == [False, True]
    assert "Result 0." in (await fetch(proxy, re.search(r'href="([^"]+)">First<', page)[1]))[1]


async def test_a_spent_budget_is_explained_wherever_it_shows(start_proxy):
    proxy = await start_proxy(analyst_budget_tokens=0)
    await proxy.conversation().say("Hello.")
    node = (await proxy.get("/api/sessions/chat/turns"))["turns"][0]["node"]
    for path in ("/", "/sessions/chat", f"/sessions/chat/turns/{node}"):
        assert "pass unread until midnight UTC" in (await fetch(proxy, path))[1], path
