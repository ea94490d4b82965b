import shutil

import pytest
from playwright.async_api import async_playwright, expect

expect.set_options(timeout=30_000)


@pytest.fixture
async def page():
    """Fails the test on an error in a script, and on anything that the Content-Security-Policy had to stop."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("needs Chromium")
    problems = []
    async with async_playwright() as playwright, await playwright.chromium.launch(executable_path=program) as browser:
        page = await browser.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        yield page
    assert problems == []
