"""A page on another site can neither read nor change anything, even where no key is needed."""

import pytest

from givens.web.security.cross_site import is_cross_site, may_be_rebound
from tests.support.operations import CHAT, HELLO, bearer

SITE = "https://site.test"


async def test_another_site_and_a_rebound_name_are_refused_before_anything_happens(proxy, upstream):
    await proxy.conversation().say("Hello.")
    rebound = {"Host": "site.test:8400", "Origin": "http://site.test:8400", "Sec-Fetch-Site": "same-origin"}
    calls = (("GET", "/api/sessions", None), ("DELETE", "/api/sessions/chat", None), ("POST", CHAT, HELLO))
    for headers in ({"Origin": SITE}, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}, rebound):
        for method, path, body in calls:
            assert (await proxy.request(method, path, body, headers=headers)).status == 403, (headers, path)
    assert len(upstream.answered) == len((await proxy.get("/api/sessions"))["sessions"]) == 1


async def test_a_listed_origin_and_a_listed_name_are_served(start_proxy):
    proxy = await start_proxy(allowed_origins=[SITE], allowed_hosts=["proxy.test"])
    headers = {"Origin": SITE, "Sec-Fetch-Site": "cross-site", "Host": "proxy.test"}
    asking = await proxy.request("OPTIONS", CHAT, headers=headers | {"Access-Control-Request-Method": "POST"})
    answer = await proxy.request("POST", CHAT, HELLO, headers=headers)
    assert [(a.status, a.headers["access-control-allow-origin"]) for a in (asking, answer)] == [(200, SITE)] * 2


async def test_with_keys_any_name_will_do(create_key, start_proxy):
    headers = bearer(await create_key("chat"), Host="proxy.test")
    assert (await (await start_proxy()).request("POST", CHAT, HELLO, headers=headers)).status == 200


@pytest.mark.parametrize(
    ("method", "headers", "refused"),
    [
        ("POST", {}, False),
        ("POST", {"origin": "http://localhost:8400"}, False),
        ("POST", {"origin": "http://localhost:3000"}, True),
        ("POST", {"origin": "http://localhost:3000", "sec-fetch-site": "same-site"}, True),
        ("POST", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, True),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, False),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"}, True),
    ],
)
def test_only_a_followed_link_may_come_from_another_origin(method, headers, refused):
    assert is_cross_site(method, headers | {"host": "localhost:8400"}, ()) == refused


def test_only_a_name_that_a_stranger_could_own_may_be_rebound():
    safe = ["localhost:1", "127.0.0.1", "[::1]:8400", "[::ffff:127.0.0.1]", "proxy", "host.docker.internal", ""]
    public = ["site.test", "127.0.0.1.site.test:1", "localhost.site.test", "SITE.test."]
    assert [host for host in safe + public if may_be_rebound(host, ())] == public
