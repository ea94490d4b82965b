"""Everyday words by which code can tell what a user is doing, from `prompts/cues.toml`.

They only ever make Givens more careful, or confirm what numbers already show. In a language that has no list, the
analyst's reading and the checks that need no words still hold.
"""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from givens.core.ledger.state import Ledger
from givens.core.prompt.phrases import language_of
from givens.core.resources import prompt_path

_PAUSE = re.compile(r"[,:;!、，：—–]\s*")
_UNSPACED = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]")


@dataclass(frozen=True, slots=True)
class Cues:
    leaning: re.Pattern[str]
    """The user speaks to the assistant, or about its reply."""
    editing: re.Pattern[str]
    """At the start of a sentence, it asks for a change to a reply."""
    looking_back: re.Pattern[str]
    calculating: re.Pattern[str]
    """The request is for a quantity."""
    correcting: re.Pattern[str]
    contrast: re.Pattern[str]
    """It stands between a new value and the old one."""
    filler: re.Pattern[str]
    """What a correction can hold, beside the words that it corrects, and still say nothing more."""

    def say_nothing(self, text: str) -> bool:
        return not any(map(str.isalnum, self.filler.sub("", text)))

    def after_apology(self, text: str) -> str:
        """Without an opening such as "Sorry, my mistake:"."""
        start = 0
        for pause in _PAUSE.finditer(text):
            opening = text[: pause.start()]
            if not self.say_nothing(opening) or pause.end() == len(text):
                break
            start = pause.end() if self.correcting.search(opening) else start
        return text[start:]


def cues_for(ledger: Ledger) -> Cues:
    return _cues(language_of(ledger))


@cache
def _cues(language: str) -> Cues:
    """People mix English into every language."""
    lists = tomllib.loads(prompt_path("cues.toml").read_text("utf-8-sig"))

    def listed(*names: str) -> re.Pattern[str]:
        tables = [lists[code] for code in {"en", language} if code in lists]
        return _any_of(cue.strip() for table in tables for name in names for cue in table[name].split(","))

    return Cues(
        listed("leaning", "looking_back"),
        listed("editing"),
        listed("looking_back"),
        listed("calculating"),
        listed("correcting"),
        listed("contrast"),
        listed("correcting", "contrast", "filler"),
    )


def _any_of(cues: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(set(filter(None, cues)), key=lambda cue: (-len(cue), cue))
    spaced, unspaced = (
        "|".join(re.escape(cue).replace("'", "['’]?") for cue in longest_first if bool(_UNSPACED.search(cue)) == wanted)
        or "(?!)"
        for wanted in (False, True)
    )
    return re.compile(rf"(?<!\w)(?:{spaced})(?!\w)|{unspaced}", re.IGNORECASE)
