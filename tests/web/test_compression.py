import gzip
import json

import pytest
import zstandard

from tests.support.requests import PATHS, asking

PACKERS = {"gzip": gzip.compress, "zstd": zstandard.compress}
pytestmark = pytest.mark.parametrize("encoding", PACKERS)


async def post(proxy, encoding, data, path="responses", **headers):
    return await proxy.request("POST", f"/v1/{path}", data=data, headers={"content-encoding": encoding} | headers)


async def test_a_packed_body_is_read_in_every_mode_and_goes_on_plain(proxy, upstream, encoding):
    for path, mode in zip(PATHS, ("off", "enforce", "shadow"), strict=True):
        plain = json.dumps(asking(path)).encode()
        in_two_parts = PACKERS[encoding](plain[:20]) + PACKERS[encoding](plain[20:])
        answer = await post(proxy, encoding.upper(), in_two_parts, path, **{"x-givens-mode": mode})
        assert (answer.status, upstream.raw[-1]) == (200, plain)
        assert "x-givens-degraded" not in answer.headers
        assert "content-encoding" not in upstream.headers[-1]


async def test_the_limits_hold_for_the_unpacked_body(start_proxy, encoding):
    proxy, fitting = await start_proxy(max_body_bytes=5000), json.dumps(asking("responses")).encode().ljust(5000)
    bodies = (fitting, fitting + b" ", b" " * 2_000_000, b"[" * 2000)
    answers = [await post(proxy, encoding, PACKERS[encoding](body)) for body in bodies]
    assert [answer.status for answer in answers] == [200, 413, 413, 422]
    assert answers[2].json["error"]["message"].startswith("Once unpacked")


async def test_a_broken_or_unknown_encoding_is_named(proxy, upstream, encoding):
    plain = json.dumps(asking("responses")).encode()
    for data in (plain, PACKERS[encoding](plain)[:-6]):
        answer = await post(proxy, encoding, data)
        assert (answer.status, answer.json["error"]["code"]) == (400, "invalid_encoding")
    assert (await post(proxy, "compress", plain)).status == 415
    assert upstream.requests == []
