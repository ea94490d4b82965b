"""In Chromium: finding a session, and coming back to a link."""

import pytest
from playwright.async_api import expect

from givens.bootstrap import migrated
from givens.service.keys import new_key
from givens.settings import load_settings
from givens.store.keys import SqlKeys
from tests.support.traffic import blocked, settle
from tests.support.upstream import turn
from tests.web.dashboard.support import button, item

pytestmark = pytest.mark.browser


async def test_a_session_is_found_by_any_of_its_goals_under_its_current_title(page, site):
    await blocked(site)
    chat = site.conversation()
    for goal in ("Write to the ÉCOLE du Louvre.", "Now plan a picnic."):
        await chat.say(goal, turn("goal", goal="new"))
        await settle(chat)
    await page.goto(f"{site.url}/sessions/chat")
    await button(item(page, "confirmed", "picnic"), "Reword").click()
    await item(page, "confirmed", "picnic").get_by_label("New wording").fill("Plan a barbecue.")
    await button(page, "Save").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Plan a barbecue.")

    await page.get_by_role("navigation").get_by_role("link", name="Sessions").click()
    for words in ("école", "picnic", "barbecue plan"):
        await page.get_by_role("searchbox").fill(words)
        async with page.expect_navigation():
            await page.keyboard.press("Enter")
        await expect(page.locator(".sessions .title")).to_have_text(["Plan a barbecue."])


async def test_a_filtered_link_survives_the_sign_in_and_the_header_fits_a_phone(page, start_proxy, set_up):
    first = await start_proxy(**set_up)
    await blocked(first)
    await first.conversation().say("Is Lisbon & Porto 100% sunny?")
    secret, key = new_key("default", "admin")
    async with migrated(load_settings(**set_up)) as database:
        await SqlKeys(database).add(key)
    link = f"{(await start_proxy(**set_up)).url}/sessions?q=lisbon+%26+100%25&action=pass&range=7d"

    await page.set_viewport_size({"width": 320, "height": 600})
    await page.goto(link)
    for typed in ("wrong", secret):
        await page.get_by_label("Access key").fill(typed)
        async with page.expect_navigation():
            await page.keyboard.press("Enter")
    await expect(page).to_have_url(link)
    await expect(page.locator(".sessions .id")).to_have_text(["chat"])

    controls = await page.locator("header.top").locator("a, button").all()
    assert len(controls) == 6
    for control in controls:
        await expect(control).to_be_in_viewport(ratio=1)
    assert await page.evaluate("document.documentElement.scrollWidth") <= 320
