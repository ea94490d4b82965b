"""The example intake page, on an origin of its own, in Chromium."""

import pytest
from aiohttp.test_utils import TestServer
from playwright.async_api import expect

from examples.intake.app import create_app
from tests.support.fields import giving

pytestmark = pytest.mark.browser


async def test_the_fields_fill_in_beside_the_chat_and_the_user_corrects_one(page, create_key, start_proxy, monkeypatch):
    monkeypatch.setenv("GIVENS_ACCESS_KEY", await create_key("admin"))
    proxy = await start_proxy()

    async def say(text, *answers):
        proxy.upstream.turn_readings.append(giving(*answers))
        await page.get_by_label("Message").fill(text)
        await page.keyboard.press("Enter")
        await expect(page.get_by_label("Message")).to_have_value("")

    async with TestServer(create_app(proxy.url, "model")) as app:
        await page.goto(str(app.make_url("/")))
        await say("A table for the two of us.", ("how many", "2"))
        guests = page.get_by_label("For how many people?")
        await expect(guests).to_have_value("2")
        await expect(page.locator("#chat")).to_contain_text("On which day?")
        for value, problem in (("40", "The answer must be at most 12."), ("3", "")):
            await guests.fill(value)
            await guests.blur()
            await expect(page.get_by_role("alert")).to_have_text(problem)
        await say("On 2 May 2031, on the terrace.", ("which day", "2031-05-02"), ("Indoors or", "terrace"))
        await expect(page.get_by_role("status")).to_have_text("All set.")
        await expect(guests).to_have_value("3")
        await page.close()


async def test_the_reference_page_renders_from_local_files(page, proxy):
    await page.goto(f"{proxy.url}/docs")
    await expect(page.get_by_text("Declare fields from a JSON Schema")).to_be_visible()
