"""Download a model by name and convert it, once, into the user's cache directory."""

import json
import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HFValidationError, RemoteEntryNotFoundError, RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]
from pydantic import ValidationError

from givens.llm.local.architecture import Architecture
from givens.llm.local.checkpoint import DESCRIPTION_FILES, INDEX_FILE, TEMPLATE_FILE, WEIGHTS_FILE, shards
from givens.llm.local.convert import convert
from givens.llm.local.errors import LocalModelError
from givens.llm.local.products import best_method

# Raise this when the conversion's output changes, so that older output is not loaded.
FORMAT = 2


def converted_model(model: str) -> Path:
    """The folder to load `model` from. Once it exists, the network is not used again."""
    try:
        validate_repo_id(model)
    except HFValidationError as error:
        raise LocalModelError(f"{model!r} is not a Hugging Face model name, which looks like owner/name.") from error

    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "givens" / "models"
    folder = root / f"{model.replace('/', '--')}.{best_method()}.v{FORMAT}"
    if folder.is_dir():
        return folder
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                _prepare(model, folder)
    except OSError as error:
        raise LocalModelError(f"Could not write {model} to {root}: {error.strerror or error}.") from error
    return folder


def _prepare(model: str, folder: Path) -> None:
    try:
        architecture = Architecture.model_validate_json(_download(model, "config.json").read_bytes())
    except ValidationError as error:
        raise LocalModelError(f"{model} is not supported: only SmolLM2 and SmolLM3 models run locally.") from error
    print(f"Downloading {model}", file=sys.stderr)
    checkpoint = download(model)

    print(f"Converting {model} to 8 bits, once, in {folder}", file=sys.stderr)
    partial = Path(f"{folder}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    convert(checkpoint, architecture, partial, best_method())
    partial.rename(folder)


def download(model: str) -> Path:
    """The folder of the original checkpoint."""
    for name in DESCRIPTION_FILES:
        checkpoint = _download(model, name).parent
    if "chat_template" not in json.loads((checkpoint / "tokenizer_config.json").read_bytes()):
        _download(model, TEMPLATE_FILE)
    try:
        _download(model, WEIGHTS_FILE)
    except LocalModelError as error:
        # Mirrors differ in how they say that a file is absent, so any failure is a reason to look for shards.
        try:
            index = _download(model, INDEX_FILE)
        except LocalModelError:
            raise error from error.__cause__
        for name in sorted(set(shards(index).values())):
            _download(model, name)
    return checkpoint


def _download(model: str, name: str) -> Path:
    try:
        return Path(hf_hub_download(model, name))
    except RepositoryNotFoundError as error:
        raise LocalModelError(f"Hugging Face has no public model named {model}.") from error
    except RemoteEntryNotFoundError as error:
        raise LocalModelError(f"{model} is unknown or not supported: Hugging Face has no {name} for it.") from error
    except Exception as error:  # The hub lets through the errors of whichever HTTP client it uses.
        raise LocalModelError(
            f"Could not download {name} of {model} ({type(error).__name__}): check the name and the connection."
        ) from error
