"""The manual's links lead somewhere, its settings load, and its shell example does what it says."""

import asyncio
import re
import tomllib
from pathlib import Path

import pytest

from givens.settings import load_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "toml")])
def test_every_block_of_settings_loads(text, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-test")
    monkeypatch.setenv("CRM_WEBHOOK_SECRET", "whsec_" + "A" * 32)
    given = tomllib.loads(text)
    assert set(given) <= load_settings(**given).model_fields_set


async def test_the_rest_example_declares_two_fields(proxy):
    script = blocks(ROOT / "docs" / "rest.md", "sh")[0].replace("http://127.0.0.1:8400", proxy.url)
    shell = await asyncio.create_subprocess_exec("bash", "-ec", script, stdout=asyncio.subprocess.DEVNULL)
    assert await shell.wait() == 0
    assert (await proxy.get("/api/sessions/table/fields"))["missing"] == ["guests", "day"]
