"""Which language some prose is in."""

from functools import cache
from typing import Any

from givens.core.text.matching import clip

_LEAST_BYTES = 24
_SAMPLE = 4000
_LIKELY, _RULED_OUT = 0.3, 0.001


def is_in(language: str, prose: str) -> bool | None:
    """None if the prose is too short, or the languages are too close, to tell."""
    sample = clip(prose, _SAMPLE)
    if len("".join(filter(str.isalpha, sample)).encode()) < _LEAST_BYTES:
        return None
    ranked: list[tuple[str, float]] = _identifier().rank(sample)
    chance = sum(each for name, each in ranked if name == language)
    if chance >= _LIKELY:
        return True
    known = any(name == language for name, _ in ranked)
    return False if known and chance < _RULED_OUT and ranked[0][1] >= _LIKELY and ranked[0][0] != "zxx" else None


@cache
def _identifier() -> Any:
    """It takes a second to load."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
