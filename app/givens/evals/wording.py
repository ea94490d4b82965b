"""The harness's own words: system prompts, and the phrases with which the simulated user joins shards."""

from functools import cache
from string import Template

from givens.core.resources import prompt_path


@cache
def template(name: str) -> str:
    return prompt_path(f"eval/{name}.txt").read_text(encoding="utf-8").strip()


def fill(name: str, /, **values: str) -> str:
    return Template(template(name)).substitute(values)
