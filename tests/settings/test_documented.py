"""The manual's pages on settings say what the code does."""

import json
import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from givens.settings import Settings, load_settings

DOCS = Path(__file__).parents[2] / "docs"
PAGE = "\n".join((DOCS / f"{name}.md").read_text("utf-8") for name in ("configuration", "policy", "cost"))
ROWS = [[cell.strip() for cell in line.split("|")[1:-1]] for line in PAGE.splitlines() if line.startswith("| `")]


def fields(annotation):
    """Those of a model, and of every model inside it."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield name, field
            yield from fields(field.annotation)
    for inner in get_args(annotation):
        yield from fields(inner)


def test_every_setting_and_policy_key_has_a_row():
    documented = {name for row in ROWS for name in re.findall(r"`(\w+)`", row[0])}
    assert {name for name, _ in fields(Settings)} - documented == set()


def test_the_defaults_are_the_real_ones():
    stated = {row[0].strip("`"): json.loads(row[1].strip("`")) for row in ROWS if re.fullmatch("`[^`]+`", row[1])}
    assert stated
    defaults = {name: field.default for name, field in fields(Settings) if isinstance(field.default, str | int | float)}
    of_a_prerequisite = {"description": "", "type": "text", "topic": ""}
    assert stated | of_a_prerequisite == defaults


@pytest.mark.parametrize("example", re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL), ids=lambda text: text.split()[0])
def test_each_example_loads(tmp_path, example):
    (path := tmp_path / "givens.toml").write_text(example)
    assert load_settings(path) != load_settings()
