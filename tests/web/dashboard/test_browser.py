"""The dashboard's main jobs, in Chromium."""

import json
from urllib.parse import quote

import pytest
from aiohttp import web
from playwright.async_api import expect

from tests.support.traffic import PEOPLE, blocked, trip
from tests.support.upstream import turn
from tests.web.dashboard.support import button, enter_key, item, refresh

pytestmark = pytest.mark.browser


async def test_find_a_blocked_session_answer_its_question_and_see_the_next_turn_restart(page, site, upstream):
    await page.goto(site.url)
    await expect(page.locator("pre").first).to_contain_text(f"curl {site.url}/v1/chat/completions")
    chat = await blocked(site)

    # The page turns into the overview by itself.
    await page.get_by_role("link", name="Gate blocks").click()
    await page.get_by_role("link", name="What will our trip to Lisbon cost?").click()
    await page.get_by_label(f"Answer to: {PEOPLE}").fill("Four adults")
    await page.keyboard.press("Enter")
    await expect(page.locator("#brief")).to_contain_text(f"{PEOPLE} → Four adults")
    await button(page, "Mark as needless").click()
    await expect(button(page, "Unmark as needless")).to_be_visible()

    assert (await chat.say("Well?", reply="About 2,000 euros.")).decision == ("restart", "edit")
    await refresh(page)
    await page.locator(".decision", has_text="restart · edit").get_by_role("link", name="Explain").click()
    await expect(page.locator("#received")).to_contain_text("Before I answer")
    assert await page.locator("#prompt .text").all_text_contents() == [m["content"] for m in upstream.prompt]
    await page.get_by_role("link", name="Overview").click()
    await expect(page.locator("[data-figure=needless]")).to_have_text("100%")


async def test_every_edit_works_in_place(page, site, upstream):
    chat = await trip(site)
    await page.goto(f"{site.url}/sessions/trip")

    await item(page, "confirmed", "Sorry, it is 5").focus()
    await expect(page.locator("mark.lit")).to_have_text(["Sorry, it is 5 nights."])
    await expect(page.locator(".bubble.lit")).to_contain_text(["4 × 5 × 90", "2,040"])

    hotel = item(page, "confirmed", "90 euros")
    await button(hotel, "Reword").click()
    await hotel.get_by_label("New wording").fill("The hotel is 75 euros.")
    await site.request("POST", f"{chat.path}/items", {"status": "confirmed", "text": "By train."})
    await button(hotel, "Save").click()
    await expect(page.get_by_role("alert")).to_contain_text("The ledger has changed")
    await expect(hotel.get_by_label("New wording")).to_have_value("The hotel is 75 euros.")
    await button(hotel, "Save").click()
    await expect(page.locator("#brief")).to_contain_text("75 euros")

    await button(item(page, "confirmed", "By train"), "Withdraw").click()
    await button(item(page, "withdrawn", "By train"), "Reinstate").click()
    await expect(item(page, "confirmed", "By train")).to_be_visible()
    await page.get_by_text("Add an item").click()
    await page.get_by_label("The item's text").fill("No city tax.")
    await page.get_by_label("The kind of item").select_option(label="Assumption")
    await button(page, "Add").click()
    await button(item(page, "assumptions", "city tax"), "Confirm").click()
    await expect(item(page, "confirmed", "city tax")).to_be_visible()
    await button(page, "Restart").click()
    await expect(page.locator("#brief header")).to_contain_text("requested")

    upstream.replies.extend(["1740", "1740", "So 1500"])
    await button(page, "Verify").click()
    await enter_key(page, upstream)
    await button(page, "Run").click()
    await expect(page.locator("#answers")).to_contain_text("2 of 3 answers end in: 1740")
    await page.keyboard.press("Escape")

    await button(item(page, "confirmed", "Breakfast is extra"), "Withdraw").click()
    await expect(item(page, "withdrawn", "Breakfast is extra")).to_be_visible()
    await button(page, "Export").click()
    await page.get_by_label("its right answer").fill(" ")
    await button(page, "Download the task").click()
    await expect(page.get_by_role("alert")).to_have_text(
        "The answer is not valid: it is blank. Correct it, and try again."
    )
    await page.get_by_label("its right answer").fill("1740")
    async with page.expect_download() as download:
        await button(page, "Download the task").click()
    [task] = json.loads((await (await download.value).path()).read_bytes())
    assert (task["answer"], "75 euros" in task["question"]) == ("1740", True)
    assert not any(withdrawn in json.dumps(task) for withdrawn in ("Breakfast", "90 euros", "3 nights"))
    await page.keyboard.press("Escape")

    await page.get_by_role("link", name="Turn 2").click()
    await expect(item(page, "confirmed", "3 nights")).to_be_visible()
    await expect(button(page, "Withdraw")).to_have_count(0)

    await button(page, "Branch").click()
    await expect(page.get_by_text("No messages yet.")).to_be_visible()
    await expect(item(page, "confirmed", "75 euros")).to_be_visible()
    await button(page, "Erase").click()
    await button(page, "Erase for good").click()
    await expect(page.locator(".sessions .id")).to_have_text(["trip"])


async def test_markup_stays_text_and_every_page_fits_a_phone(page, site):
    markup = "\"'><img id=injected src=x onerror=alert(1)>{{7*7}}" + "W" * 60
    session = "\"'><img id=injected src=x>?#%41\\"
    chat = site.conversation(session, system=markup, model=markup)
    await chat.say(markup, turn("goal", missing=[f"</textarea>{markup}?"]))
    await chat.say(f"</script>{markup}", turn("condition", missing=[f"</textarea>{markup}?"]))
    home = f"/sessions/{quote(session, safe='')}"
    node = (await site.get(f"/api{home}/turns"))["turns"][-1]["node"]

    await page.set_viewport_size({"width": 360, "height": 700})
    pages = ("/", f"/sessions?q={quote(markup)}", f"{home}/turns/{node}", f"/playground?session={quote(session)}", home)
    for path in pages:
        response = await page.goto(site.url + path)
        assert "script-src 'self';" in response.headers["content-security-policy"]
        await expect(page.locator("main")).to_contain_text(markup[:50])
        assert await page.locator("#injected").count() == 0, path
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360, path

    await button(page.locator("#unconfirmed"), "Withdraw").click()
    await expect(page.locator("#withdrawn")).to_contain_text(markup)
    assert await page.locator("#injected").count() == 0


async def test_a_page_of_another_site_can_neither_read_nor_change_anything(page, site, upstream):
    chat = await blocked(site)
    before = await chat.ledger()

    async def other_site(request):
        form = f'<form method="post" action="{site.url}{chat.path}/restart"><button>Go</button></form>'
        return web.Response(text=form, content_type="text/html")

    upstream.routes["/other"] = other_site
    await page.goto(upstream.url.replace("/v1", "/other"))
    read = await page.evaluate("url => fetch(url).then(r => r.text(), () => null)", f"{site.url}{chat.path}/ledger")
    assert read is None
    await page.evaluate(
        "url => fetch(url, {method: 'POST', mode: 'no-cors'}).catch(() => {})", f"{site.url}{chat.path}/restart"
    )
    await button(page, "Go").click()
    await expect(page.locator("body")).to_contain_text("cross_site")
    assert await chat.ledger() == before
