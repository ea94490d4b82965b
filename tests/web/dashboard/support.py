"""What a person does on the dashboard's pages."""

from playwright.async_api import expect

PROVIDER_KEY = "sk-operator"


def item(page, section, text):
    return page.locator(f"#{section} .item").filter(has=page.locator("p", has_text=text))


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def middle_of(locator):
    box = await locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


async def refresh(page):
    """As when a person comes back to the tab, which spares a test the wait for the next refresh."""
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


async def enter_key(page, upstream):
    """Only where the upstream asks for one."""
    if upstream.keys:
        await page.get_by_label("Provider's key").fill(PROVIDER_KEY)
        await page.get_by_label("Provider's key").blur()


async def open_playground(page, site, url=None):
    await page.goto(url or f"{site.url}/playground")
    await enter_key(page, site.upstream)
    await expect(page.get_by_label("Model")).to_have_value("model")


async def send(page, text):
    await page.get_by_label("Message").fill(text)
    await page.keyboard.press("Enter")


async def say(page, text):
    await send(page, text)
    await expect(button(page, "Send")).to_be_visible()
