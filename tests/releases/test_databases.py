"""A database that a release wrote reads as it did then, and its sessions go on."""

import secrets

import pytest
from aiohttp import web

from givens.core.chat.messages import tokens_in
from tests.releases.pinned import RELEASES, differences
from tests.support.exports import expanded

REPLY = "Carried on."
REMOVED = ".view.with_context is gone"
LISTS = ("confirmed", "unconfirmed", "assumptions", "withdrawn")


@pytest.fixture(params=RELEASES, ids=str)
async def record(request, database_url):
    return await request.param.restore(database_url) | {"release": str(request.param)}


@pytest.fixture
async def upgraded(start_proxy, database_url, record):
    return await start_proxy(database=database_url, **record["settings"])


async def read(proxy, path, key):
    answer = await proxy.request("GET", path, headers={"X-Givens-Key": key})
    assert answer.status == 200, (path, answer.body)
    return answer.json


async def any_response(request):
    """A provider still knows the ids that it gave out. The scripted one would refuse them, and give them out again."""
    content = [{"type": "output_text", "text": REPLY, "annotations": []}]
    message = {"id": f"msg_{secrets.token_hex(8)}", "type": "message", "role": "assistant", "content": content}
    head = {"id": f"resp_{secrets.token_hex(8)}", "object": "response", "created_at": 1, "model": "model"}
    return web.json_response(head | {"status": "completed", "output": [message | {"status": "completed"}]})


def items_in(export):
    """Without the analyst's questions, which each reading replaces."""
    items = [item for name in LISTS for item in export["ledger"][name] if item["source"]["role"] != "analyst"]
    return {item["id"]: [item["status"], item["text"]] for item in items}


async def test_every_ledger_turn_and_export_is_as_the_release_gave_it(upgraded, record):
    changed = []
    for name, answers in record["answers"].items():
        for path, released in answers.items():
            now = await read(upgraded, path, record["keys"][name])
            if path.endswith("/export") and "version" not in released:
                # The first format held its messages in place. Its events are those of `/events`.
                now, released = now | {"turns": expanded(now)}, released | {"events": now["events"]}
            changed += (found for found in differences(released, now, path) if not found.endswith(REMOVED))
    assert changed == []


async def test_every_session_carries_on(upgraded, upstream, record):
    upstream.routes["/v1/responses"] = any_response
    for request in record["next_requests"]:
        session, key = request["session"], request["headers"]["X-Givens-Key"]
        path = f"/api/sessions/{session}/export"
        before = await read(upgraded, path, key)
        events = (await read(upgraded, log := f"/api/sessions/{session}/events", key))["events"]
        upstream.replies.clear()
        upstream.replies.append(REPLY)

        answer = await upgraded.request("POST", request["path"], request["body"], headers=request["headers"])
        assert answer.status == 200, (session, answer.body)
        assert (answer.headers["x-session-id"], answer.headers.get("x-givens-degraded")) == (session, None)
        blocked, answered = answer.headers["x-givens-action"] == "block", REPLY in answer.body.decode()
        assert (blocked, answered) == (request["blocked"], not request["blocked"]), session

        after, known = await read(upgraded, path, key), len(before["events"])
        assert list(differences(items_in(before), items_in(after), session)) == []
        assert (await read(upgraded, log, key))["events"][:known] == events, session
        assert len(after["turns"]) == len(before["turns"]) + 1, session
        # A history that was not recognised would be heard all over again.
        assert [event["type"] for event in after["events"][known:]].count("heard") == 1, session


def answerers_tokens(tried, release):
    """Where the provider reported none, they are estimated. The first release had no bill, and its migration can
    estimate a prompt from the record's counts, but not a reply."""
    tokens = tried["tokens"]
    if tried["prompt"] is None or tried["outcome"] == "failed":
        return tokens["prompt"] or 0, tokens["completion"] or 0
    written = 0 if release == "33153c9" else tokens_in([tried["reply"]])
    return tokens["prompt"] or tokens["sent"], tokens["completion"] or written


async def test_the_bill_covers_what_the_release_recorded(upgraded, record):
    key, total = record["keys"]["admin"], 0
    for row in (await read(upgraded, "/api/sessions?limit=500", key))["sessions"]:
        path = f"/api/sessions/{row['ref']}"
        turns = (await read(upgraded, f"{path}/turns", key))["turns"]
        requests = [tried for turn in turns for tried in (turn, *turn["earlier"])]
        tokens = [answerers_tokens(tried, record["release"]) for tried in requests]
        bill = await read(upgraded, f"{path}/bill", key)
        assert bill["answerer"]["prompt"] == sum(prompt for prompt, _ in tokens), row["id"]
        assert bill["answerer"]["completion"] == sum(completion for _, completion in tokens), row["id"]
        read_and_written = bill["analyst"]["prompt"] + bill["analyst"]["completion"]
        assert read_and_written == sum(tried["tokens"]["analyst"] for tried in requests), row["id"]
        total += bill["answerer"]["prompt"]
    assert (await read(upgraded, "/api/stats", key))["bill"]["answerer"]["prompt"] == total > 0


async def test_access_keys_keep_their_roles(upgraded, record):
    keys = record["keys"] | {"none": ""}

    async def statuses(key):
        paths = ("/v1/models", "/api/sessions", "/metrics")
        return [(await upgraded.request("GET", path, headers={"X-Givens-Key": key})).status for path in paths]

    assert {name: await statuses(key) for name, key in keys.items()} == {
        "admin": [200, 200, 200],
        "other tenant": [200, 200, 403],
        "chat": [200, 403, 403],
        "revoked": [401, 401, 401],
        "none": [401, 401, 401],
    }


@pytest.mark.parametrize(
    ("now", "found"),
    [
        ({"a": [{"b": 1, "new": 2}], "new": 3}, []),
        ({"a": [{}]}, [".a[0].b is gone"]),
        ({"a": [{"b": 2}]}, [".a[0].b was 1, and is 2"]),
        ({"a": [{"b": True}]}, [".a[0].b was 1, and is True"]),
        ({"a": [{"b": 1}, {"b": 1}]}, [".a had 1 entries, and has 2"]),
    ],
)
def test_only_a_new_key_is_no_difference(now, found):
    assert list(differences({"a": [{"b": 1}]}, now)) == found
