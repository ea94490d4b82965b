"""Write docs/settings.md from the settings' model: `uv run python -m tools.settings_reference`."""

import ast
import inspect
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from givens.core.gate.policy import Policy
from givens.settings import Settings

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
_INTRODUCTION = """# Settings
<!-- Written by tools/settings_reference.py from the settings' model. -->
Each is a key in the TOML file named by `--config`, a keyword of the library, and `GIVENS_NAME` in the environment,
which beats the file. An option on the command line beats both.
"""


def reference() -> str:
    return "\n".join([_INTRODUCTION, *_section(Settings, "", {Settings})])


def _section(model: type[BaseModel], path: str, seen: set[type[BaseModel]]) -> Iterator[str]:
    meanings, tables = _meanings(model), []
    yield from [f"## `{path}`"] if path else []
    yield "| Key | Default | Meaning |\n|---|---|---|"
    fields = model.model_fields
    for name in [*meanings, *(name for name in fields if name not in meanings)]:
        field = fields[name]
        inner = next(_within(field.annotation, BaseModel), None)
        choices = ", ".join(f"`{value}`" for found in _within(field.annotation, Literal) for value in get_args(found))
        keys = ""
        if inner and not _meanings(inner):
            keys = "" if field.default else f"Keys: {', '.join(f'`{key}`' for key in inner.model_fields)}."
        elif inner and inner not in seen:
            seen.add(inner)
            named = ".NAME" if get_origin(field.annotation) is dict else ""
            tables.append((inner, f"{path}.{name}{named}".lstrip(".")))
        meaning = " ".join(filter(None, (meanings.get(name), choices and f"Takes {choices}.", keys)))
        yield f"| `{name}` | {_default(field)} | {meaning} |"
    yield ""
    for inner, place in tables:
        yield from _section(inner, place, seen)


def _within(annotation: Any, kind: Any) -> Iterator[Any]:
    if get_origin(annotation) is kind or (kind is BaseModel and isinstance(annotation, type(BaseModel))):
        yield annotation
    else:
        for inner in get_args(annotation):
            yield from _within(inner, kind)


def _default(field: FieldInfo) -> str:
    value = field.default
    if isinstance(value, BaseModel) and not isinstance(value, Policy):
        return ", ".join(f"`{name} = {inner}`" for name, inner in value if inner is not None)
    return f"`{json.dumps(value)}`" if isinstance(value, str | int | float) else "required" * field.is_required()


def _meanings(model: type[BaseModel]) -> dict[str, str]:
    """The string under each field, in the model and in its bases."""
    found = {}
    for base in (base for base in model.__mro__ if base.__module__.startswith("givens.")):
        # A model that is made at run time has no source.
        with suppress(OSError):
            [definition] = ast.parse(inspect.getsource(base)).body
            for pair in pairwise(definition.body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = " ".join(text.split())
    return found


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
