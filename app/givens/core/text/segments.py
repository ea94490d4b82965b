"""Cut a user's text into the pieces that the analyst labels.

Only layout is used: material, line breaks and the ends of sentences. What a piece means is the analyst's job.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias, cast

from givens.core.text.material import material_in
from givens.core.text.sentences import sentence_ends

Command: TypeAlias = Literal["ledger", "restart", "proceed"]
Delimiters: TypeAlias = Sequence[tuple[str, str]]
TO_THE_END = "{end}"
"""As a closing delimiter, it stands for the end of the message."""

MAX_SEGMENTS = 40
"""A longer message is cut by line, or by paragraph, or into equal runs."""
_RUNS = 16
_LINES_AT_EITHER_END = 100
_KEPT_APART = 3
"""Sentences at either end of a long message, since a request comes before or after what it is about."""

_COMMAND = re.compile(r"\s*/(ledger|restart|proceed)(?:\s+|\Z)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Segment:
    text: str
    lead: str
    """The whitespace before it, with which neighbours are joined again exactly as they were written."""
    fenced: bool = False
    """It is material: fenced, or plainly pasted."""


def take_command(text: str) -> tuple[Command | None, str]:
    if found := _COMMAND.match(text):
        return cast(Command, found[1].lower()), text[found.end() :]
    return None, text


def take_context(text: str, delimiters: Delimiters) -> tuple[str, list[str]]:
    """The user's own words, and the passages that the app put among them, delimiters included.

    An opening that is never closed marks no passage: nothing says where the user's words begin again.
    """
    passages = []
    for opening, closing in delimiters:
        own, at = [], 0
        while (start := text.find(opening, at)) >= 0:
            end = len(text) if closing == TO_THE_END else text.find(closing, start + len(opening))
            if end < 0:
                break
            end += len(closing)
            own.append(text[at:start])
            passages.append(text[start:end])
            at = end
        text = "".join(own) + text[at:]
    return text, passages


def count_segments(text: str, delimiters: Delimiters = ()) -> int:
    return len(_pieces(text, delimiters))


def cut(text: str, delimiters: Delimiters = ()) -> list[Segment]:
    """Every character of `text` but its outer whitespace is in one segment or in one lead.

    What follows a context delimiter that was left open is material, up to the request at the end.
    """
    segments: list[Segment] = []
    at = 0
    for start, end, fenced in _pieces(text, delimiters):
        segments.append(Segment(text[start:end], text[at:start] if segments else "", fenced))
        at = end
    return segments


_Span: TypeAlias = tuple[int, int, bool]


def _pieces(text: str, delimiters: Delimiters) -> list[_Span]:
    spans = list(_spans(text, material_in(text, (opening for opening, _ in delimiters))))
    return spans if len(spans) <= MAX_SEGMENTS else _merged(text, spans)


def _spans(text: str, material: list[tuple[int, int]]) -> Iterator[_Span]:
    among_lines = "\n" in text.strip()
    if len(material) > 2 * MAX_SEGMENTS:
        inner = slice(MAX_SEGMENTS, -MAX_SEGMENTS)
        material[inner] = [(material[inner][0][0], material[inner][-1][1])]
    at = 0
    for start, end in [*material, (len(text), len(text))]:
        for line in _lines(text[at:start]):
            ends = sorted(set(sentence_ends(line, among_lines=among_lines))) if line.strip() else ()
            for left, right in pairwise((0, *ends, len(line))):
                yield from _trimmed(text, at + left, at + right, fenced=False)
            at += len(line) + 1
        yield from _trimmed(text, start, end, fenced=True)
        at = end


def _lines(text: str) -> list[str]:
    """The middle of a very long text counts as one line, since it will be merged anyway."""
    lines = text.split("\n")
    if len(lines) > 2 * _LINES_AT_EITHER_END:
        middle = slice(_LINES_AT_EITHER_END, -_LINES_AT_EITHER_END)
        lines[middle] = ["\n".join(lines[middle])]
    return lines


def _trimmed(text: str, start: int, end: int, *, fenced: bool) -> Iterator[_Span]:
    piece = text[start:end]
    if bare := piece.strip():
        start += len(piece) - len(piece.lstrip())
        yield start, start + len(bare), fenced


def _merged(text: str, spans: list[_Span]) -> list[_Span]:
    """Keep the cuts that matter most, a whole kind at a time. A cut is the index of the span that follows it."""
    every = range(1, len(spans))
    breaks = {at: text.count("\n", spans[at - 1][1], spans[at][0]) for at in every}
    cuts = {*every[:_KEPT_APART], *every[-_KEPT_APART:]}
    for kind, room in (
        ([at for at in every if spans[at - 1][2] or spans[at][2]], MAX_SEGMENTS),
        ([at for at in every if breaks[at] > 1], _RUNS),
        ([at for at in every if breaks[at]], _RUNS),
        (every, _RUNS),
    ):
        more = [at for at in kind if at not in cuts]
        if len(cuts) + len(more) >= MAX_SEGMENTS:
            count = room - 1 - len(cuts)
            cuts.update(more[(2 * n + 1) * len(more) // (2 * count)] for n in range(count))
            break
        cuts.update(more)
    runs = (spans[start:end] for start, end in pairwise((0, *sorted(cuts), len(spans))))
    return [(run[0][0], run[-1][1], any(span[2] for span in run)) for run in runs]
