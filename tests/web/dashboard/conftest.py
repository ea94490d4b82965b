"""Chromium, and the two set-ups on which every browser test runs."""

import shutil
import subprocess
import threading

import pytest
from aiohttp import web
from playwright.async_api import async_playwright, expect

from tests.support.upstream import FakeUpstream
from tests.web.dashboard.support import PROVIDER_KEY

expect.set_options(timeout=30_000)

# Most of these only save time: each window would load the address bar's own web pages, and each page a new process.
FLAGS = """
    --headless --no-sandbox --remote-debugging-port=0 --no-startup-window --no-first-run --hide-scrollbars
    --disable-gpu --disable-software-rasterizer --in-process-gpu --disable-dev-shm-usage --disable-extensions
    --disable-background-networking --disable-component-update --disable-field-trial-config
    --disable-renderer-backgrounding --disable-background-timer-throttling --disable-backgrounding-occluded-windows
    --disable-site-isolation-trials --force-prefers-reduced-motion --disable-smooth-scrolling
    --disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,BackForwardCache,RenderDocument,SpareRendererForSitePerProcess
"""


class KeyedUpstream(FakeUpstream):
    keys = None
    """If set, the only ones that it accepts."""

    async def _handle(self, request):
        key = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self.keys and request.path.startswith("/v1/") and key not in self.keys:
            error = {"message": "Incorrect API key provided.", "code": "invalid_api_key"}
            return web.json_response({"error": error}, status=401)
        return await super()._handle(request)


@pytest.fixture
async def upstream():
    async with KeyedUpstream().serve() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgres-and-key", marks=pytest.mark.postgres)])
async def set_up(request, upstream, tmp_path):
    """A first try on a laptop, or a team's: Postgres, and an upstream that refuses a call with no key."""
    if request.param == "sqlite":
        return {"database": f"sqlite:///{tmp_path}/givens.db"}
    upstream.keys = {PROVIDER_KEY, "sk-test", "sk-other"}
    return {"database": await request.getfixturevalue("postgres").new_database()}


@pytest.fixture
async def site(start_proxy, set_up):
    return await start_proxy(**set_up)


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """Its address. Starting it takes longer than most tests do, and Playwright's objects live in one test's loop."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("needs Chromium")
    folder = tmp_path_factory.mktemp("chromium")
    command = [program, *FLAGS.split(), f"--user-data-dir={folder}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line.split()[-1] for line in process.stderr if line.startswith("DevTools listening"))
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield address
        finally:
            process.terminate()


@pytest.fixture
async def page(chromium, monkeypatch, tmp_path_factory):
    """Fails the test on an error in a script, and on anything that the Content-Security-Policy had to stop."""
    problems = []
    monkeypatch.setenv("NODE_COMPILE_CACHE", str(tmp_path_factory.getbasetemp() / "node"))
    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(chromium)
        async with await browser.new_context(has_touch=True) as context:
            context.on("weberror", lambda error: problems.append(error.error))
            context.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
            yield await context.new_page()
    assert problems == []
