"""In Chromium: shapes, topics, reminders, breaches, the bill, and what went wrong with the analyst."""

import pytest
from playwright.async_api import expect

from givens.web.dashboard.formats import tone
from tests.support.traffic import settle
from tests.support.upstream import ANALYST, turn
from tests.web.dashboard.support import button, item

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
