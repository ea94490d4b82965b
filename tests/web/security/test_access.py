"""Keys, roles and tenants."""

import re

import pytest

from givens.service.keys import new_key
from givens.settings import load_settings
from givens.web.server import build_app
from tests.support.operations import CHAT, HELLO, bearer, until

OPEN = {"/healthz", "/readyz", "/docs", "/openapi.json", "/sign-in", "/sign-out"}
SESSION, SECRET = "acme-chat", "zebrafish"
ELSEWHERE = {"X-Forwarded-For": "192.0.2.7"}
BODIES = {
    "items": {"status": "confirmed", "text": "Mine."},
    "i2": {"text": "Mine."},
    "needless": {"needless": True},
    "current": {"shape": "draft"},
}


def routes_of(router, prefix=""):
    for route in router.routes:
        if inner := getattr(route, "original_router", None):
            yield from routes_of(inner, prefix + route.include_context.prefix)
        else:
            yield from ((method, prefix + route.path) for method in getattr(route, "methods", None) or ["GET"])


@pytest.fixture(scope="module")
def routes():
    """Every route of the app, hidden ones too, aimed at one session."""
    values = {"session_id": SESSION, "item_id": "i2", "goal_id": "current"}
    found = {
        (method, re.sub(r"\{(\w+)[^}]*\}", lambda name: values.get(name[1], "1"), path))
        for method, path in routes_of(build_app(load_settings()))
        if path not in OPEN and not path.startswith("/static") and method != "HEAD"
    }
    expected = {("POST", CHAT), ("GET", "/"), ("GET", "/metrics"), ("PATCH", f"/api/sessions/{SESSION}/items/i2")}
    assert expected <= found
    return sorted(found)


@pytest.fixture
async def guarded(create_key, start_proxy):
    """A proxy in which the tenant acme has had one conversation."""
    key = await create_key("admin", "acme")
    proxy = await start_proxy()
    await proxy.conversation(SESSION, headers=bearer(key)).say(f"Name my {SECRET}.")
    proxy.acme = bearer(key)
    return proxy


async def test_every_route_refuses_a_missing_or_invented_key(guarded, routes):
    for headers in ({}, bearer("sk-provider"), bearer("givens-0-0"), {"Cookie": "givens_key=givens-0-0"}):
        for method, path in routes:
            assert (await guarded.request(method, path, headers=headers)).status == 401, (method, path, headers)
    assert len(guarded.upstream.answered) == 1


async def test_every_route_refuses_too_weak_a_role(guarded, routes, create_key):
    chat, read = bearer(await create_key("chat", "acme")), bearer(await create_key("read", "acme"))
    for method, path in routes:
        weak = [read] if path.startswith("/v1/") else [chat] if method == "GET" else [chat, read]
        for headers in weak:
            assert (await guarded.request(method, path, headers=headers)).status == 403, (method, path)
    assert (await guarded.request("POST", CHAT, HELLO, headers=chat)).status == 200
    assert SECRET.encode() in (await guarded.request("GET", f"/api/sessions/{SESSION}/ledger", headers=read)).body


async def test_no_route_shows_or_changes_another_tenants_session(guarded, routes, create_key):
    other = bearer(await create_key("admin", "rival"))
    ledger = f"/api/sessions/{SESSION}/ledger"
    for method, path in routes:
        # These two create a session of the caller's own.
        if method == "PUT" and path.endswith((SESSION, "/fields")):
            continue
        body = None if method == "GET" else BODIES.get(path.rpartition("/")[2], {})
        answer = await guarded.request(method, path, body, headers=other, params={"answer": "1"})
        assert SECRET.encode() not in answer.body, path
        if SESSION in path:
            assert answer.status == 404, (method, path, answer.body)
        else:
            assert SESSION.encode() not in answer.body, path
    stats = (await guarded.request("GET", "/api/stats", headers=other)).json
    assert (stats["sessions"], stats["turns"]) == (0, 0)

    assert (await guarded.request("PUT", f"/api/sessions/{SESSION}", {}, headers=other)).json["turns"] == 0
    await guarded.conversation(SESSION, headers=other).say("/restart What did I say?")
    assert SECRET not in str(guarded.upstream.prompt)
    theirs = (await guarded.request("GET", ledger, headers=guarded.acme)).json
    assert [item["text"] for item in theirs["confirmed"]] == [f"Name my {SECRET}."]


@pytest.mark.parametrize("by", ["tenant", "provider key"])
async def test_a_copied_history_does_not_lead_to_anothers_session(create_key, start_proxy, by):
    names = [await create_key("chat", name) if by == "tenant" else f"sk-{name}" for name in ("acme", "rival")]
    proxy = await start_proxy()
    first, second = (proxy.conversation(None, headers=bearer(name)) for name in names)
    await first.say("Plan a long trip to the coast for me.")
    second.messages = list(first.messages)

    await second.say("Go on.")
    assert second.session != first.session


async def test_callers_with_their_own_provider_keys_are_kept_apart(proxy):
    await proxy.conversation("chat", headers=bearer("sk-one")).say("Hello.")

    async def listed(headers):
        return len((await proxy.request("GET", "/api/sessions", headers=headers)).json["sessions"])

    assert [await listed(headers) for headers in (bearer("sk-one"), bearer("sk-two"), {})] == [1, 0, 1]
    assert (await proxy.request("DELETE", "/api/sessions/chat", headers=bearer("sk-two"))).status == 404


async def test_the_provider_key_goes_upstream_and_the_access_key_never_does(create_key, start_proxy, upstream):
    key = await create_key("admin")
    proxy = await start_proxy()
    ways = (bearer("sk-own", X_Givens_Key=key), bearer(key), {"x-api-key": key}, {"Cookie": f"givens_key={key}"})
    for headers in ways:
        assert (await proxy.request("POST", CHAT, HELLO, headers=headers)).status == 200
    assert [sent.get("authorization") for sent in upstream.headers] == ["Bearer sk-own", None, None, None]
    assert key not in str([list(sent.items()) for sent in upstream.headers])


async def test_metrics_need_a_key_of_the_operators_tenant(guarded, create_key):
    ways = (guarded.acme, bearer(await create_key("read")))
    assert [(await guarded.request("GET", "/metrics", headers=way)).status for way in ways] == [403, 200]


async def test_keys_take_effect_in_a_running_proxy_and_revoking_the_last_does_not_open_it(keys, create_key, proxy):
    async def status(headers=None):
        return (await proxy.request("GET", "/api/sessions", headers=headers)).status

    async def refused():
        return await status(key) == 401

    assert await status() == 200
    key = bearer(await create_key("read"))
    assert (await status(key), await status()) == (200, 401)
    await keys.revoke((await keys.all())[0].id)
    await until(refused)
    assert await status() == 401


async def test_another_machine_is_served_without_keys_only_if_allowed_and_oversees_nothing(start_proxy):
    closed, opened = await start_proxy(), await start_proxy(allow_no_keys=True)
    await closed.conversation().say("Hello.")

    assert (await closed.request("POST", CHAT, HELLO, headers=ELSEWHERE)).status == 401
    assert (await opened.request("GET", "/api/sessions", headers=ELSEWHERE)).json["sessions"] == []
    assert (await opened.request("POST", CHAT, HELLO, headers=ELSEWHERE)).status == 200


async def test_a_refusal_has_the_shape_of_the_api_that_was_called(guarded):
    openai, anthropic = [(await guarded.request("POST", path, HELLO)).json for path in (CHAT, "/v1/messages")]
    assert openai["error"]["code"] == "invalid_api_key"
    assert (anthropic["type"], anthropic["error"]["type"]) == ("error", "authentication_error")


async def test_a_browser_is_sent_to_sign_in_and_back(guarded, create_key):
    async def sign_in(key, wanted="/sessions"):
        options = {"data": {"key": key}, "params": {"next": wanted}, "allow_redirects": False}
        return await guarded.request("POST", "/sign-in", **options)

    asked = await guarded.request("GET", "/sessions", headers={"Accept": "text/html"})
    assert b'name="key"' in asked.body
    assert [(await sign_in(key)).status for key in ("", "givens-\0", await create_key("chat"))] == [401, 401, 403]

    key = await create_key("read", "acme")
    answer = await sign_in(key)
    assert (answer.status, answer.headers["location"]) == (303, "/sessions")
    cookie, *attributes = answer.headers["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=lax"} <= set(attributes)
    assert SESSION.encode() in (await guarded.request("GET", "/sessions", headers={"Cookie": cookie})).body
    for away in ("//site.test", "/\\site.test", "https://site.test", "/\t/site.test"):
        assert (await sign_in(key, away)).headers["location"] == "/"
    assert "Max-Age=0" in (await guarded.request("POST", "/sign-out", allow_redirects=False)).headers["set-cookie"]


async def test_a_key_that_was_made_for_another_database_is_refused_with_that_cause(proxy):
    secret, _ = new_key("default", "admin")
    answer = await proxy.request("GET", "/api/sessions", headers={"X-Givens-Key": secret})
    assert answer.status == 401
    assert "another database" in answer.json["error"]["message"]
