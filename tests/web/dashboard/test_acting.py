"""In Chromium: a press does what the person meant, to the session that they meant, and what they typed stays."""

import pytest
from aiohttp import web
from playwright.async_api import expect

from tests.support.traffic import blocked, settle
from tests.support.upstream import turn
from tests.web.dashboard.support import PROVIDER_KEY, button, item, middle_of, refresh

pytestmark = pytest.mark.browser


async def planning(site, **options):
    chat = site.conversation("trip", **options)
    await chat.say(
        "Plan a trip. We stay 3 nights. We go by bus. We have a dog. We like art.", turn("goal", "condition")
    )
    await settle(chat)
    return chat


async def test_a_double_click_acts_once_and_a_tap_outside_a_dialog_only_closes_it(page, site):
    chat = await planning(site)
    await page.clock.install()
    await page.goto(f"{site.url}/sessions/trip")

    # The second click comes when the next item has moved up: late but counted by the system, or as a click of its own.
    for text, count in (("3 nights", 2), ("by bus", 1)):
        await button(item(page, "confirmed", text), "Withdraw").hover()
        await page.clock.pause_at(await page.evaluate("Date.now() / 1000 + 60"))
        await page.mouse.down()
        await page.mouse.up()
        await expect(item(page, "withdrawn", text)).to_be_visible()
        await page.clock.run_for(600 if count == 2 else 200)
        await page.mouse.down(click_count=count)
        await page.mouse.up(click_count=count)
        await page.clock.resume()

    beneath = await middle_of(button(page, "Restart"))
    for name, press in (("Erase", page.touchscreen.tap), ("Export", page.mouse.click)):
        await button(page, name).click()
        await page.get_by_role("dialog").get_by_role("heading").click()
        await expect(page.get_by_role("dialog")).to_be_visible()
        await expect(page.locator(".settling")).to_have_count(0)
        await press(*beneath)
        await expect(page.get_by_role("dialog")).to_have_count(0)

    assert await chat.texts("withdrawn") == ["We stay 3 nights.", "We go by bus."]
    assert "restart_asked" not in [event["type"] for event in (await site.get(f"{chat.path}/events"))["events"]]


async def test_a_rewording_stays_through_a_refresh_even_if_its_item_does_not(page, site):
    chat = await planning(site)
    await page.goto(f"{site.url}/sessions/trip")
    for text, wording in (("3 nights", "A week or so"), ("by bus", "By night train")):
        await button(item(page, "confirmed", text), "Reword").click()
        await item(page, "confirmed", text).get_by_label("New wording").fill(wording)
    bus = item(page, "confirmed", "by bus").get_by_label("New wording")

    await chat.say("Sorry, 5 nights.", turn("condition", corrects=[("We stay", "3", "5")]), "Five it is.")
    await refresh(page)
    await expect(page.locator("#conversation")).to_contain_text("Five it is.")
    await page.keyboard.type("s")
    await expect(bus).to_have_value("By night trains")

    await page.get_by_role("heading", level=1).click()
    await expect(item(page, "confirmed", "We stay 5 nights")).to_be_visible()
    await expect(bus).to_have_value("By night trains")
    await expect(page.get_by_label("The item's text")).to_have_value("A week or so")
    await expect(page.get_by_label("The item's text")).to_be_visible()
    await expect(page.get_by_role("alert")).to_contain_text("Your text is under “Add an item”")


async def test_verify_runs_on_the_operators_own_key_and_explains_a_refusal(page, site, upstream):
    async def refuse(request, body):
        return web.json_response({"error": {"message": "No."}}, status=401)

    await planning(site)
    await page.goto(f"{site.url}/sessions/trip")
    await button(page, "Verify").click()
    await page.get_by_label("Runs").fill("2")
    upstream.replies.extend([] if upstream.keys else [refuse, refuse])
    await button(page, "Run").click()
    await expect(page.get_by_role("alert")).to_contain_text("The provider wants a valid key. Enter one under")

    await page.get_by_label("Provider's key").fill(PROVIDER_KEY)
    await button(page, "Run").click(trial=True)
    upstream.replies.clear()
    upstream.replies.extend(["42", "42"])
    await button(page, "Run").click()
    await expect(page.locator("#answers")).to_contain_text("2 of 2 answers end in: 42")
    assert upstream.headers[-1]["authorization"] == f"Bearer {PROVIDER_KEY}"


async def test_two_keys_with_one_session_id_are_never_confused(page, site):
    await planning(site)
    await page.goto(f"{site.url}/sessions/trip")
    other = await blocked(site, "trip", headers={"Authorization": "Bearer sk-other"})

    await button(item(page, "confirmed", "a dog"), "Withdraw").click()
    await expect(item(page, "withdrawn", "a dog")).to_be_visible()
    await page.goto(f"{site.url}/sessions/trip")
    await page.get_by_role("link", name="Show them").click()
    await expect(page.locator(".sessions .ref")).to_have_count(2)
    await page.get_by_role("link", name="Plan a trip.").click()
    await button(page, "Erase").click()
    await expect(page.get_by_role("dialog")).to_contain_text("Plan a trip.")
    await button(page, "Erase for good").click()

    await expect(page.locator(".sessions .title")).to_have_text(["What will our trip to Lisbon cost?"])
    assert await other.texts("withdrawn") == []
