"""`givens serve` and `givens keys`, as processes."""

import asyncio

import aiohttp
import pytest

from benchmarks.gateway import servers
from givens.settings import SettingsError, load_settings
from givens.web.server import prepare_to_serve
from tests.support.command import givens
from tests.support.databases import free_port
from tests.support.operations import CHAT, HELLO


async def test_a_key_is_created_listed_and_revoked_and_shown_only_once(command):
    secret = (await command("keys", "create", "--tenant", "acme", "--name", "shop")).out.strip()
    assert (await command("keys", "revoke", secret)).status == 0

    listing = (await command("keys", "list")).out
    key_id, tenant, role, created, revoked, name = listing.splitlines()[1].split()
    assert (secret.split("-")[1], tenant, role, name) == (key_id, "acme", "chat", "shop")
    assert revoked >= created
    assert secret not in listing
    assert "no such key" in (await command("keys", "revoke", "0000")).complaint


async def test_listening_beyond_loopback_takes_a_key_or_saying_so(tmp_path, create_key):
    def prepare(**settings):
        return prepare_to_serve(load_settings(database=f"sqlite:///{tmp_path}/givens.db", **settings))

    for host in ("0.0.0.0", "::", "", "proxy.test"):
        with pytest.raises(SettingsError, match="givens keys create"):
            await prepare(host=host)
    for host in ("127.0.0.1", "::1", "localhost"):
        await prepare(host=host)
    await prepare(host="0.0.0.0", allow_no_keys=True)
    await create_key("chat")
    await prepare(host="0.0.0.0")


async def test_an_unreachable_database_gets_one_sentence_without_its_password():
    port = free_port()
    complaint = (await givens("serve", "--database", f"postgresql://me:hunter2@127.0.0.1:{port}/app")).complaint
    assert complaint.startswith(f"Error: Cannot use the database at postgresql://me:***@127.0.0.1:{port}/app: ")


@pytest.mark.parametrize("workers", [1, 2])
async def test_a_stream_finishes_and_is_stored_after_sigterm(tmp_path, start_proxy, workers):
    database = f"sqlite:///{tmp_path}/givens.db"
    with servers.upstream() as direct, servers.givens(direct, database, workers=workers) as server:
        request = HELLO | {"model": "drip@2", "stream": True, "messages": [{"role": "user", "content": "Plan it."}]}
        async with aiohttp.ClientSession() as http:
            response = await http.post(server.url + CHAT, json=request, headers={"X-Session-Id": "chat"})
            server.process.terminate()
            assert (await response.read()).endswith(b"data: [DONE]\n\n")
        assert await asyncio.to_thread(server.process.wait, 30) == 0

    [record] = (await (await start_proxy()).get("/api/sessions/chat/turns"))["turns"]
    assert (record["outcome"], record["reply"]["content"]) == ("complete", "word ")
