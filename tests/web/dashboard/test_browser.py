"""The dashboard in Chromium."""

import json
from urllib.parse import quote

import pytest
from aiohttp import web
from playwright.async_api import expect

from tests.support.traffic import PEOPLE, blocked, trip
from tests.support.upstream import turn

pytestmark = pytest.mark.browser


def item(page, section, text):
    return page.locator(f"#{section} .item").filter(has=page.locator("p", has_text=text))


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def test_find_a_blocked_session_answer_its_question_and_see_the_next_turn_restart(page, proxy, upstream):
    await page.goto(proxy.url)
    await expect(page.locator("pre").first).to_contain_text(f"curl {proxy.url}/v1/chat/completions")
    chat = await blocked(proxy)

    # The page turns into the overview by itself.
    await page.get_by_role("link", name="Gate blocks").click()
    await page.get_by_role("link", name="What will our trip to Lisbon cost?").click()
    await page.get_by_label(f"Answer to: {PEOPLE}").fill("Four adults")
    await page.keyboard.press("Enter")
    await expect(page.locator("#brief")).to_contain_text(f"{PEOPLE} → Four adults")
    await button(page, "Mark as needless").click()
    await expect(button(page, "Unmark as needless")).to_be_visible()

    assert (await chat.say("Well?", reply="About 2,000 euros.")).decision == ("restart", "edit")
    await page.locator(".decision", has_text="restart · edit").get_by_role("link", name="Explain").click()
    await expect(page.locator("#received")).to_contain_text("Before I answer")
    assert await page.locator("#prompt .text").all_text_contents() == [m["content"] for m in upstream.prompt]
    await page.get_by_role("link", name="Overview").click()
    await expect(page.locator("[data-figure=needless]")).to_have_text("100%")


async def test_every_edit_works_in_place(page, proxy, upstream):
    chat = await trip(proxy)
    await page.goto(f"{proxy.url}/sessions/trip")

    await item(page, "confirmed", "Sorry, it is 5").focus()
    await expect(page.locator("mark.lit")).to_have_text(["Sorry, it is 5 nights."])
    await expect(page.locator(".bubble.lit")).to_contain_text(["4 × 5 × 90", "2,040"])

    hotel = item(page, "confirmed", "90 euros")
    await button(hotel, "Reword").click()
    await hotel.get_by_label("New wording").fill("The hotel is 75 euros.")
    await proxy.request("POST", f"{chat.path}/items", {"status": "confirmed", "text": "By train."})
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
    await button(page, "Run").click()
    await expect(page.locator("#answers")).to_contain_text("2 of 3 answers end in: 1740")
    await page.keyboard.press("Escape")

    await button(page, "Export").click()
    await page.get_by_label("its right answer").fill("1740")
    async with page.expect_download() as download:
        await button(page, "Download the task").click()
    assert json.loads((await (await download.value).path()).read_bytes())[0]["answer"] == "1740"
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


async def test_the_playground_shows_the_ledger_as_the_chat_goes_on(page, proxy, upstream):
    async def say(text):
        await page.get_by_label("Message").fill(text)
        await page.keyboard.press("Enter")

    async def refuse(request, body):
        return web.json_response({"error": {"message": "Out of credit."}}, status=402)

    await page.goto(f"{proxy.url}/playground")
    await expect(page.get_by_label("Model")).to_have_value("model")
    upstream.turn_readings.extend([turn("goal", missing=[PEOPLE]), turn("condition")])
    upstream.replies.extend([refuse, "About 900 euros."])
    await say("What will the trip cost?")
    await expect(item(page, "unconfirmed", PEOPLE)).to_be_visible()

    await page.reload()
    await say("Two of us.")
    await expect(page.get_by_role("alert")).to_have_text("Out of credit.")
    await expect(page.get_by_label("Message")).to_have_value("Two of us.")
    await expect(page.locator("[aria-busy=true]")).to_have_count(0)
    await page.keyboard.press("Enter")
    await expect(page.locator("#conversation")).to_contain_text("About 900 euros.")
    await expect(page.locator("#confirmed .text")).to_have_text(["What will the trip cost?", "Two of us."])


async def test_markup_stays_text_and_every_page_fits_a_phone(page, proxy):
    markup = "\"'><img id=injected src=x onerror=alert(1)>{{7*7}}" + "W" * 60
    session = "\"'><img id=injected src=x>?#%41\\"
    chat = proxy.conversation(session, system=markup, model=markup)
    await chat.say(markup, turn("goal", missing=[f"</textarea>{markup}?"]))
    await chat.say(f"</script>{markup}", turn("condition", missing=[f"</textarea>{markup}?"]))
    home = f"/sessions/{quote(session, safe='')}"
    node = (await proxy.get(f"/api{home}/turns"))["turns"][-1]["node"]

    await page.set_viewport_size({"width": 360, "height": 700})
    pages = ("/", f"/sessions?q={quote(markup)}", f"{home}/turns/{node}", f"/playground?session={quote(session)}", home)
    for path in pages:
        response = await page.goto(proxy.url + path)
        assert "script-src 'self';" in response.headers["content-security-policy"]
        await expect(page.locator("main")).to_contain_text(markup[:50])
        assert await page.locator("#injected").count() == 0, path
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360, path

    await button(page.locator("#unconfirmed"), "Withdraw").click()
    await expect(page.locator("#withdrawn")).to_contain_text(markup)
    assert await page.locator("#injected").count() == 0


async def test_a_page_of_another_site_can_neither_read_nor_change_anything(page, proxy, upstream):
    chat = await blocked(proxy)
    before = await chat.ledger()

    async def other_site(request):
        form = f'<form method="post" action="{proxy.url}{chat.path}/restart"><button>Go</button></form>'
        return web.Response(text=form, content_type="text/html")

    upstream.routes["/other"] = other_site
    await page.goto(upstream.url.replace("/v1", "/other"))
    read = await page.evaluate("url => fetch(url).then(r => r.text(), () => null)", f"{proxy.url}{chat.path}/ledger")
    assert read is None
    await page.evaluate(
        "url => fetch(url, {method: 'POST', mode: 'no-cors'}).catch(() => {})", f"{proxy.url}{chat.path}/restart"
    )
    await button(page, "Go").click()
    await expect(page.locator("body")).to_contain_text("cross_site")
    assert await chat.ledger() == before
