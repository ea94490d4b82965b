"""Run one check on a reply, whole or begun. In doubt it is `unchecked`: a false alarm may spoil a good reply."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from givens.core.checks.check import Check
from givens.core.checks.counts import RULE, Markdown
from givens.core.checks.language import is_in
from givens.core.text.jsontext import loads
from givens.core.text.matching import occurrences

Result: TypeAlias = Literal["met", "unmet", "unchecked"]

_QUOTES = str.maketrans("“”„’‘", '"""\'\'')
_MARKUP = str.maketrans("", "", '*_`#>"')
_FRAME_LENGTH = 240
_LEAST_FOR_A_LANGUAGE = 120


@dataclass(frozen=True, slots=True)
class Swap:
    """A value that the user has replaced."""

    old: str
    new: str
    kind: Literal["swap"] = "swap"

    def has_old(self, text: str) -> bool:
        return bool(times(self.old, text))

    def has_new(self, text: str) -> bool:
        return any(times(word, text) for word in set(self.new.split()) - set(self.old.split()))


Test: TypeAlias = Check | Swap


@dataclass(frozen=True, slots=True)
class Measured:
    test: Test
    result: Result
    count: int | None = None


def judge(test: Test, reply: Markdown) -> Measured:
    if isinstance(test, Swap):
        # "Changed from 12 to 9" has both, and is for the analyst to judge.
        stale = "unchecked" if test.has_new(reply.text) or not test.has_old(reply.prose) else "unmet"
        return Measured(test, stale if test.has_old(reply.text) else "met")  # type: ignore[arg-type]
    found = [_judge(test, reply)]
    if test.part and found[0].result != "met":
        found += [_judge(test, Markdown(part)) for part in _unframed(reply.text)]
    return min(found, key=lambda each: ("met", "unchecked", "unmet").index(each.result))


def fails_already(test: Test, begun: Markdown) -> Measured | None:
    """How it fails, if nothing that follows could mend it."""
    found = judge(test, begun)
    if found.result != "unmet" or isinstance(test, Swap):
        return found if found.result == "unmet" else None
    match test.kind:
        case "case":
            return found
        case "starts":
            return found if len(begun.text) > 2 * len(test.value or "") else None
        case "language":
            return found if len(begun.prose) >= _LEAST_FOR_A_LANGUAGE else None
        case "json":
            return None if test.part or begun.text[:1] in '{["`' else found
    return found if test.max is not None and (found.count or 0) > test.max else None


def times(value: str, text: str) -> int:
    """As whole words, in any letter case."""
    return len(occurrences(folded(value), folded(text)))


def folded(text: str) -> str:
    return " ".join(text.casefold().translate(_QUOTES).split())


def _judge(check: Check, reply: Markdown) -> Measured:
    value = check.value or ""
    match check.kind:
        case "text":
            return _within(check, times(value, reply.text))
        case "starts" | "ends":
            holds: bool | None = _at_the_edge(check, reply.text)
        case "case":
            change = str.lower if value == "lower" else str.upper
            holds = reply.text == change(reply.text) or (None if reply.prose == change(reply.prose) else False)
        case "language":
            holds = is_in(value, reply.prose)
        case "json":
            holds = _parses(reply.text) or (
                len(reply.code) == 1 and (check.part or not reply.prose) and _parses(reply.code[0])
            )
        case counted:
            return _within(check, *reply.counts(counted))
    return Measured(check, "unchecked" if holds is None else "met" if holds else "unmet")


def _within(check: Check, usual: int, *others: int) -> Measured:
    def fits(count: int) -> bool:
        return check.least <= count and (check.max is None or count <= check.max)

    return Measured(check, "met" if fits(usual) else "unchecked" if any(map(fits, others)) else "unmet", usual)


def _at_the_edge(check: Check, text: str) -> bool:
    """Emphasis, quotation marks and a full stop around the words are no fault."""
    wanted, text = folded(check.value or ""), folded(text)
    bare, bare_text = (each.translate(_MARKUP).strip() for each in (wanted, text))
    if check.kind == "starts":
        return text.startswith(wanted) or (any(map(str.isalnum, bare)) and bare_text.startswith(bare))
    return text.endswith(wanted) or (any(map(str.isalnum, bare)) and bare_text.rstrip(".").endswith(bare.rstrip(".")))


def _parses(text: str) -> bool:
    try:
        loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _unframed(text: str) -> Iterator[str]:
    """Without the line that introduces the work, the line that closes it, or both. Their form gives them away."""
    lines = text.splitlines()
    filled = [at for at, line in enumerate(lines) if line.strip()]
    if len(filled) < 2:
        return
    first, second, before_last, last = (lines[filled[at]].strip() for at in (0, 1, -2, -1))
    opens = len(first) <= _FRAME_LENGTH and (re.search(r"[:：]\**$", first) or RULE.match(second))
    apart = filled[-1] - filled[-2] > 1 and len(last) <= _FRAME_LENGTH
    closes = RULE.match(before_last) or (apart and (opens or last.endswith(("?", "？"))))
    start = filled[1] + bool(RULE.match(second)) if opens else 0
    end = filled[-2] + (not RULE.match(before_last)) if closes else len(lines)
    for part in dict.fromkeys(((start, len(lines)), (0, end), (start, end))):
        if part != (0, len(lines)) and (work := "\n".join(lines[slice(*part)])).strip():
            yield work
