"""The profiles that come with Givens, one for each well-known client. They are the files in `profiles/`."""

import tomllib
from pathlib import Path

from givens.core.gate.policy import Policy

_FOLDER = Path(__file__).with_name("profiles")


def client_profiles(base: Policy) -> dict[str, Policy]:
    """Each has the keys of `base` that it does not set, and the context delimiters of both."""
    inherited, profiles = base.model_dump(exclude_unset=True), {}
    for path in sorted(_FOLDER.glob("*.toml")):
        own = tomllib.loads(path.read_text("utf-8"))
        profiles[path.stem] = Policy.model_validate(inherited | own | {"context": [*own["context"], *base.context]})
    return profiles
