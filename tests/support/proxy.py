"""The real proxy on a socket, in front of the scripted upstream, and a user who talks to it with OpenAI's SDK."""

import asyncio
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import dataclass

import aiohttp
import pytest
from openai import AsyncOpenAI, DefaultAsyncHttpxClient
from openai.lib.streaming.chat import ChatCompletionStreamState

from givens.bootstrap import migrate
from givens.settings import load_settings
from givens.web.server import embedded_proxy
from tests.support.upstream import ANALYST, FakeUpstream


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Heard:
    text: str | None
    message: dict
    headers: dict

    @property
    def decision(self):
        return self.headers["x-givens-action"], self.headers["x-givens-reason"]

    @property
    def degraded(self):
        return self.headers.get("x-givens-degraded")


class Proxy:
    def __init__(self, url, upstream, http, client):
        self.url, self.upstream, self.http, self.client = url, upstream, http, client

    async def request(self, method, path, body=None, **options):
        async with self.http.request(method, self.url + path, json=body, **options) as response:
            return Answer(response.status, response.headers, await response.read())

    async def get(self, path):
        answer = await self.request("GET", path)
        assert answer.status == 200, answer.body
        return answer.json

    def conversation(self, session="chat", system=None, headers=None, **options):
        return Conversation(self, session, system, headers or {}, options)


class Conversation:
    def __init__(self, proxy, session, system, headers, options):
        self.proxy, self.session, self.options = proxy, session, {"model": "model"} | options
        self.headers = headers | ({"X-Session-Id": session} if session else {})
        self.messages = [{"role": "system", "content": system}] if system else []

    @property
    def path(self):
        return f"/api/sessions/{self.session}"

    async def say(self, content, reading=None, reply=None, **options):
        self.messages.append({"role": "user", "content": content})
        return await self.send(reading, reply, **options)

    async def tool_result(self, content, call_id="call_1", reply=None, **options):
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": content})
        return await self.send(None, reply, **options)

    async def send(self, reading=None, reply=None, headers=None, **options):
        """Send the history as it stands, and add the reply to it."""
        upstream = self.proxy.upstream
        upstream.turn_readings.extend([] if reading is None else [reading])
        upstream.replies.extend([] if reply is None else [reply])
        options = self.options | options | {"messages": self.messages, "extra_headers": self.headers | (headers or {})}
        response = await self.proxy.client.chat.completions.with_raw_response.create(**options)
        if options.get("stream"):
            state = ChatCompletionStreamState()
            async for chunk in response.parse():
                state.handle_chunk(chunk)
            said = state.get_final_completion().choices[0].message
        else:
            said = response.parse().choices[0].message
        message = {"role": "assistant", "content": said.content}
        for call in said.tool_calls or ():
            if call.type == "custom":
                message.setdefault("tool_calls", []).append(call.to_dict())
                continue
            function = {"name": call.function.name, "arguments": call.function.arguments}
            message.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function})
        self.messages.append(message)
        self.session = response.headers["x-session-id"]
        return Heard(said.content, message, response.headers)

    async def ledger(self):
        return await self.proxy.get(f"{self.path}/ledger")

    async def texts(self, status="confirmed"):
        return [item["text"] for item in (await self.ledger())[status]]


@pytest.fixture
async def upstream():
    async with FakeUpstream().serve() as server:
        yield server


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """A migrated SQLite file to copy, which is far quicker than migrating another."""
    path = tmp_path_factory.mktemp("empty") / "givens.db"
    with ThreadPoolExecutor() as thread:
        thread.submit(asyncio.run, migrate(load_settings(database=f"sqlite:///{path}"))).result()
    return path


def copy_unless_there(source, target):
    if not target.exists():
        shutil.copy(source, target)


@pytest.fixture
async def start_proxy(upstream, tmp_path, empty_database):
    """Takes settings. The database is a SQLite file, which all proxies of one test share.

    The policy is the default one. `shape` is what the scripted analyst calls a task, unless a reading says otherwise.
    """
    async with AsyncExitStack() as stack:

        async def start(shape="problem", **settings):
            upstream.shape = shape
            defaults = {
                "upstream": upstream.url,
                "analyst_model": ANALYST,
                "database": f"sqlite:///{tmp_path}/givens.db",
            }
            if (defaults | settings)["database"] == defaults["database"]:
                copy_unless_there(empty_database, tmp_path / "givens.db")
            url = await stack.enter_async_context(embedded_proxy(load_settings(**defaults | {"retries": 0} | settings)))
            http = await stack.enter_async_context(aiohttp.ClientSession())
            # Loading the system's certificates takes longer than most tests.
            plain = DefaultAsyncHttpxClient(verify=False)
            client = await stack.enter_async_context(
                AsyncOpenAI(base_url=f"{url}/v1", api_key="sk-test", max_retries=0, timeout=240, http_client=plain)
            )
            return Proxy(url, upstream, http, client)

        yield start


@pytest.fixture
async def proxy(start_proxy):
    return await start_proxy()


@pytest.fixture
async def stored_proxy(start_proxy, database_url):
    """Runs the test on SQLite and on Postgres."""
    return await start_proxy(database=database_url)
