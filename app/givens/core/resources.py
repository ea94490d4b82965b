"""Where the prompts and migrations are: inside the package once installed, beside `app/` in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


def resource_folder(name: str) -> Path:
    installed = _PACKAGE / name
    return installed if installed.is_dir() else _PACKAGE.parent.parent / name


def prompt_path(name: str) -> Path:
    return resource_folder("prompts") / name
