"""How much of a reply is safe to release while it is still being written.

Text is safe if a second try that goes on from it could still meet every check. So a lower bound or an ending holds
nothing back, and an upper bound on a count holds back everything. Each piece of text is looked at once.
"""

import re
from collections import Counter
from collections.abc import Sequence

from givens.core.checks.check import COUNTS, Check
from givens.core.checks.counts import Markdown
from givens.core.checks.judge import Swap, Test, folded, judge, times
from givens.core.text.matching import occurs_at

_END = re.compile(r"\n|[.!?؟।][\"'”’)\]*_]{0,4}[ \t]|[。！？]")
_LONGEST_END = 6
_OPENING = 400
"""By this many characters, how a reply starts and what language it is in are settled."""


class Watch:
    def __init__(self, tests: Sequence[Test], *, hold_all: bool = False) -> None:
        self.safe = 0
        """In characters. It moves by whole lines and sentences."""
        checks = [test for test in tests if isinstance(test, Check)]
        self._stuck = hold_all or any(c.kind == "json" or (c.kind in COUNTS and c.max is not None) for c in checks)
        self._openings = [check for check in checks if check.kind in ("starts", "language")]
        self._cases = [check for check in checks if check.kind == "case"]
        self._limits = [check for check in checks if check.kind == "text" and check.max is not None]
        self._swaps = [test for test in tests if isinstance(test, Swap)]
        self._stale: list[Swap] = []
        self._seen = Counter[Check]()
        # "St. " may be the start of "St. Louis".
        values = [folded(check.value or "") for check in self._limits] + [folded(swap.old) for swap in self._swaps]
        self._unfinished = tuple(value[: end.end()].rstrip() for value in values for end in _END.finditer(value[:-1]))
        self._pieces: list[str] = []
        self._tail, self._begun, self._looked_at = "", "", 0

    def feed(self, text: str) -> None:
        if self._stuck or not text:
            return
        recent = self._tail + text
        self._pieces.append(text)
        self._tail = recent[-_LONGEST_END:]
        if not any(end.end() > len(recent) - len(text) for end in _END.finditer(recent)):
            return
        waiting, start = "".join(self._pieces), 0
        for end in _END.finditer(waiting):
            sentence = waiting[start : end.end()]
            if not (self._stuck or self._may_go_on(folded(sentence[-_OPENING:]))):
                self._look_at(sentence)
                start = end.end()
        self._pieces = [waiting[start:]]

    def _may_go_on(self, text: str) -> bool:
        return any(
            text.endswith(start) and occurs_at(start, text, len(text) - len(start)) for start in self._unfinished
        )

    def _look_at(self, sentence: str) -> None:
        self._looked_at += len(sentence)
        if self.safe == 0:
            self._begun = (self._begun + sentence)[: 10 * _OPENING]
            begun = Markdown(self._begun)
            self._openings = [check for check in self._openings if not self._has_passed(check, begun)]
            # A second try could not go on from the middle of a model's reasoning.
            self._stuck = begun.text.startswith("<think")
        self._seen.update({check: times(check.value or "", sentence) for check in self._limits})
        self._stuck |= any(self._seen[check] > (check.max or 0) for check in self._limits)
        self._stuck |= any(judge(check, Markdown(sentence)).result == "unmet" for check in self._cases)
        self._swaps = [swap for swap in self._swaps if not swap.has_new(sentence)]
        self._stale = [swap for swap in self._swaps if swap in self._stale or swap.has_old(sentence)]
        self._stuck |= bool(self._openings) and self._looked_at > _OPENING + max(
            len(c.value or "") for c in self._openings
        )
        if not (self._stuck or self._openings or self._stale) and sentence.strip():
            self.safe = self._looked_at

    def _has_passed(self, check: Check, begun: Markdown) -> bool:
        result = judge(check, begun).result
        return result == "met" or (result == "unchecked" and self._looked_at > _OPENING)
