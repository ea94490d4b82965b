"""The playground, in Chromium."""

import asyncio

import pytest
from aiohttp import web
from playwright.async_api import expect

from tests.support.traffic import PEOPLE
from tests.support.upstream import events, turn
from tests.web.dashboard.support import button, item, open_playground, say, send

pytestmark = pytest.mark.browser


async def test_a_chat_keeps_its_session_and_edits_through_errors_a_reload_and_another_key(page, site, upstream):
    async def out_of_credit(request, body):
        return web.json_response({"error": {"message": "Out of credit."}}, status=402)

    async def bad_gateway(request, body):
        return web.Response(text="<html><h1>502 Bad Gateway</h1></html>", content_type="text/html", status=502)

    await open_playground(page, site)
    upstream.turn_readings.extend([turn("goal", missing=[PEOPLE]), turn("condition")])
    await say(page, "What will the trip cost?")
    await page.get_by_label(f"Answer to: {PEOPLE}").fill("Four adults")
    await page.keyboard.press("Enter")
    await expect(item(page, "confirmed", "Four adults")).to_be_visible()

    await page.reload()
    await page.get_by_label("Provider's key").fill("sk-other")
    upstream.replies.extend([out_of_credit, bad_gateway, "About 900 euros."])
    for sentences in (
        "The provider's account has run out of credit. Top it up, or use another key. It said: “Out of credit.”",
        "The provider failed. Try again in a moment.",
    ):
        await say(page, "In May.")
        await expect(page.get_by_role("alert")).to_have_text(sentences)
        await expect(page.get_by_label("Message")).to_have_value("In May.")
    await page.keyboard.press("Enter")

    await expect(page.locator("#conversation")).to_contain_text("About 900 euros.")
    await expect(page.locator("#confirmed .text")).to_contain_text(["the trip cost?", "Four adults", "In May."])
    assert "Four adults" in str(upstream.prompt)
    assert upstream.headers[-1]["authorization"] == "Bearer sk-other"
    assert "x-givens-provider-key" not in upstream.headers[-1]
    assert len((await site.get("/api/sessions"))["sessions"]) == 1


async def test_stop_cancels_the_upstream_call_and_the_chat_goes_on(page, site, upstream):
    begun, cancelled = asyncio.Queue(), asyncio.Queue()

    def endless(opening):
        async def reply(request, body):
            try:
                if opening:
                    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
                    await response.prepare(request)
                    await response.write(b"".join(events({"content": opening}, body)[:-3]))
                begun.put_nowait(True)
                await asyncio.Event().wait()
            finally:
                cancelled.put_nowait(True)

        return reply

    async def stop():
        await button(page, "Stop").click()
        await asyncio.wait_for(cancelled.get(), 20)
        await expect(button(page, "Send")).to_be_visible()

    await open_playground(page, site)
    upstream.replies.extend([endless(""), endless("Once upon a time there was"), "The end."])
    await send(page, "Tell a story.")
    await asyncio.wait_for(begun.get(), 20)
    await stop()
    await expect(page.get_by_label("Message")).to_have_value("Tell a story.")

    await page.keyboard.press("Enter")
    await expect(page.locator("#pending")).to_contain_text("Once upon a time")
    await stop()
    await say(page, "Shorter, please.")
    await expect(page.locator("#conversation .text")).to_contain_text(["a story.", "Once upon", "Shorter", "The end."])
    assert len((await site.get("/api/sessions"))["sessions"]) == 1
