"""The few phrases that Givens adds to the user's own words, from `prompts/phrases/LANGUAGE.toml`."""

import tomllib
from collections.abc import Iterable
from functools import cache
from itertools import islice

from pydantic import BaseModel, ConfigDict

from givens.core.ledger.state import Ledger
from givens.core.resources import prompt_path
from givens.core.text.scripts import language_by_script


class Phrases(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    reminder: str
    changed: str
    now: str
    gone: str
    changed_later: str
    holds: str
    carried_out: str
    then: str
    latest: str
    earlier: str
    again: str
    material: str
    left_out: str
    present: str
    remarks: str
    reply: str
    results: str
    outdated: str
    applied: str
    removed: str
    assumptions: str
    open: str
    assume: str
    standing: str
    record: str
    withdrawn: str
    acted: str
    done: str
    omitted: str
    shortened: str
    go_on: str
    consider_all: str
    ask: tuple[str, ...]
    noted: tuple[str, ...]
    hold: str
    unfit: dict[str, str]
    goal: str
    confirmed: str
    unconfirmed: str
    assumed: str
    nothing: str


def phrases_for(ledger: Ledger) -> Phrases:
    languages = shipped()
    return languages.get(language_of(ledger), languages["en"])


def language_of(ledger: Ledger) -> str:
    """What the analyst reported, or else what the script of most of the user's first words gives away."""
    if ledger.language:
        return ledger.language
    said = (item.text[:200] for item in ledger.items.values() if item.source.role == "user" and not item.fenced)
    return language_by_script(" ".join(islice(said, 4))) or "en"


@cache
def shipped() -> dict[str, Phrases]:
    files = prompt_path("phrases").glob("*.toml")
    return {file.stem: Phrases.model_validate(tomllib.loads(file.read_text("utf-8-sig"))) for file in files}


def section(title: str, body: str) -> str:
    return f"{title}\n{body}" if body else ""


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
