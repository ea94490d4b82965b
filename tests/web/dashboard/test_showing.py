"""In Chromium: shapes, topics, reminders, breaches, the bill, and what went wrong with the analyst."""

import asyncio
import json

import pytest
from aiohttp import web
from playwright.async_api import expect

from givens.web.dashboard.formats import tone
from tests.support.traffic import settle
from tests.support.upstream import ANALYST, completion, id_in, turn
from tests.web.dashboard.support import button, item, open_playground, say

pytestmark = pytest.mark.browser

PRICES = {"model": {"input": 1000, "output": 2000}, ANALYST: {"input": 100, "output": 200}}


async def test_a_shape_is_fixed_a_topic_is_declared_and_the_bill_is_shown(page, start_proxy, set_up):
    site = await start_proxy(shape=None, prices=PRICES, **set_up)
    chat = site.conversation()
    await chat.say("Write a poem.", turn("goal"))
    await settle(chat)
    await page.goto(f"{site.url}/sessions/chat")

    for choice, source in (("Always a draft", "person"), ("Leave it to Givens", None)):
        await button(page, "Fix the shape").click()
        await page.get_by_label("Shape").select_option(label=choice)
        await button(page, "Set").click()
        await expect(page.locator(".shape", has_text="fixed by a person")).to_have_count(1 if source else 0)
        ledger = await chat.ledger()
        assert ((ledger["shape"], ledger["shape_source"]) == ("draft", "person")) == bool(source)
        await expect(page.locator(".shape .badge")).to_have_text(ledger["shape"])

    await page.get_by_text("Add an item").click()
    await page.get_by_label("The item's text").fill("What is the order number?")
    await page.get_by_label("The kind of item").select_option(label="Question that blocks")
    await page.get_by_label("only for this kind of request").fill("refunds")
    await button(page, "Add").click()
    await expect(item(page, "unconfirmed", "order number")).to_contain_text("only for: refunds")

    # The upstream reports 11 tokens in and 7 out for every call.
    answerer = page.locator("[data-figure=bill-answerer] td")
    await expect(answerer).to_have_text(["Answerer", "1", "11", "0", "7", "$0.025"])
    await site.conversation("unpriced", model="homemade").say("Hello.")
    await page.goto(f"{site.url}/sessions/unpriced")
    await expect(answerer).to_have_text(["Answerer", "1", "11", "0", "7", "–"])
    await page.get_by_role("link", name="Overview").click()
    await expect(answerer).to_have_text(["Answerer", "2", "22", "0", "14", "$0.025"])
    await expect(page.locator(".bill")).to_contain_text("No price is known for homemade")

    # A reason that the stylesheet has never heard of.
    await page.evaluate("name => document.querySelector('.meter rect').setAttribute('class', name)", tone("novelty"))
    assert await page.evaluate("getComputedStyle(document.querySelector('.meter rect')).getPropertyValue('--tone')")


async def test_a_late_reading_a_breach_its_reminder_and_a_failure_appear_by_themselves(page, start_proxy, set_up):
    site = await start_proxy(shape=None, **set_up)
    upstream, released = site.upstream, asyncio.Event()

    async def read_late(request, body):
        await released.wait()
        shown = json.loads(body["messages"][-1]["content"])
        form = turn("condition", corrects=[("for 6", "6", "4")])(shown)
        form["breaks"] = [{"item": id_in(shown, "no meat"), "quote": "roast beef"}]
        return web.json_response(completion({"role": "assistant", "content": json.dumps(form)}, body))

    async def over_quota(request, body):
        return web.json_response({"error": {"message": "You exceeded your quota."}}, status=429)

    await open_playground(page, site)
    upstream.turn_readings.extend([turn("goal", "condition", shape="draft"), read_late, over_quota])
    upstream.replies.extend(["Soup, then risotto.", "Soup, then roast beef.", "Soup, then gnocchi."])
    await say(page, "Write a menu. It is for 6 guests. We eat no meat.")
    await settle(site.conversation(page.url.partition("=")[2]))
    await say(page, "Make it 4 guests.")
    await expect(item(page, "confirmed", "Make it 4")).to_contain_text("not read yet")
    released.set()
    await expect(item(page, "withdrawn", "for 6 guests")).to_be_visible()
    await expect(page.locator(".breach q")).to_have_text(["roast beef", "We eat no meat."])

    await say(page, "Another main course, please.")
    await page.get_by_role("link", name="Open as a session").click()
    note = await page.locator(".note.reminder .text").text_content()
    assert "no meat" in note
    assert note in upstream.prompt[-1]["content"]
    await expect(page.locator(".trouble")).to_contain_text("You exceeded your quota.")

    await page.get_by_role("link", name="Overview").click()
    await expect(page.locator("#analyst-failure")).to_contain_text("You exceeded your quota.")
    await expect(page.locator("[data-figure=reminders], [data-figure=breaches]")).to_have_text(["1", "1"])
    await page.locator("#breaches").get_by_role("link", name="Enforce").click()
    await expect(page.locator(".sessions .marks")).to_contain_text("1 reminder")
