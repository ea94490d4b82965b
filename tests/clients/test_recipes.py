"""Run each recipe of docs/recipes.md as it is printed, with its addresses pointed at local servers."""

import asyncio
import re
import tomllib
from pathlib import Path

import pytest

from tests.clients.support import FOLDER, install_node_packages
from tests.support.upstream import ANALYST, turn

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()
RECIPES = {
    section.partition("\n")[0]: dict(re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL))
    for section in PAGE.split("\n## ")[1:]
}
ASKS = [turn("goal", missing=["Where to?"])]
PACKAGES = {"The OpenAI Agents SDK": "agents", "LangChain": "langchain_openai", "pydantic-ai": "pydantic_ai"}

# What the analyst reads, what the recipe prints, and what the model saw last.
EXPECTED = {
    "OpenAI's SDK": (ASKS, r"block .*Where to\?", None),
    "The library": (ASKS, r"block .*Where to\?\n\['Plan my trip\.'\]", None),
    "Fields from a pydantic model": ([turn("condition", answers=[("guests", "2")])], "guests=2", r".*The two of us\."),
    "A rule for every reply": ([], "true Reply 2", r".*guarantee.*"),
    "The Responses API": ([*ASKS, turn("condition")], r".*Where to\? Reply 1", r"To Oslo\.\s+Plan my trip\..*"),
    "Anthropic's SDK": (ASKS, r".*Where to\?", None),
    **dict.fromkeys((*PACKAGES, "The Vercel AI SDK"), (ASKS, r".*Where to\?", None)),
    "Several providers behind one address": ([], r"\['small', 'writer'.*\] Reply 1", r"Write a haiku\."),
    "Retrieved passages in the user's message": (
        [turn("goal"), turn("condition")],
        "",
        r"<passages>Worn goods: no refund\.</passages>\s+They are worn\.\s+Can I return shoes\?.*",
    ),
    "A coding agent that parses the reply": (ASKS, "tool_loop", "<output>1 failed</output>"),
    "JSON replies with a declared prerequisite": ([], r"prerequisites_missing .*order number\?", None),
    "Try it in shadow mode": (ASKS * 2, "pass\nblock", r"Plan my trip\."),
}


@pytest.mark.parametrize(
    "title", [pytest.param(title, marks=[pytest.mark.node] * ("js" in blocks)) for title, blocks in RECIPES.items()]
)
async def test_the_recipe_does_what_the_page_says(start_proxy, upstream, monkeypatch, tmp_path, title):
    blocks, (readings, printed, seen) = RECIPES[title], EXPECTED[title]
    assert set(blocks) <= {"toml", "python", "js"}
    pytest.importorskip(PACKAGES.get(title, "openai"), reason="needs the dependency group `clients`")
    for name, value in (
        ("OPENAI_API_KEY", "sk-test"),
        ("ANTHROPIC_API_KEY", "sk-test"),
        ("LANGSMITH_TRACING", "false"),
    ):
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("ANTHROPIC_API_BASE", upstream.url)
    settings = re.sub(r'https?://[^"]+', upstream.url, blocks.get("toml", "")).replace("qwen3:4b", ANALYST)
    proxy = await start_proxy(**tomllib.loads(settings))
    upstream.turn_readings.extend(readings)
    upstream.replies.extend(["I guarantee it."] * ("policy.checks" in settings))
    # The library's database is a file in the working folder.
    (folder := tmp_path / "app").mkdir()
    monkeypatch.chdir(folder)

    run = run_js if "js" in blocks else run_python
    code = (blocks.get("js") or blocks["python"]).replace("http://127.0.0.1:8400", proxy.url)
    output = await run(code.replace("https://api.openai.com/v1", upstream.url).replace("gpt-6-luna", ANALYST))

    assert re.fullmatch(printed, output.strip(), re.DOTALL), output
    assert re.fullmatch(seen, upstream.context[-1][1], re.DOTALL) if seen else upstream.answered == []


async def run_python(code):
    lines = []
    await asyncio.to_thread(exec, code, {"print": lambda *values: lines.append(" ".join(map(str, values)))})
    return "\n".join(lines)


async def run_js(code):
    install_node_packages()
    node = await asyncio.create_subprocess_exec(
        "node", "--input-type=module", "--eval", code, cwd=FOLDER, stdout=asyncio.subprocess.PIPE
    )
    return (await node.communicate())[0].decode()
