"""Cut a user's text into the pieces that the analyst labels.

Only layout is used: fences, line breaks and the marks that end a sentence. What a piece means is the analyst's job.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, cast

Command: TypeAlias = Literal["ledger", "restart", "proceed"]
Delimiters: TypeAlias = Sequence[tuple[str, str]]

MAX_SEGMENTS = 16
"""A longer message is cut by line, then by paragraph, then into equal runs."""

_COMMAND = re.compile(r"\s*/(ledger|restart|proceed)(?:\s+|\Z)", re.IGNORECASE)
# A fence that is never closed runs to the end, as in Markdown.
_FENCE = re.compile(r"(`{3,}+|~{3,}+|\"{3}).*?(?:\1[`~]*|\Z)", re.DOTALL)
_CUTS = (
    # A stop after a short word may be an abbreviation or a list's number, so it does not end a sentence.
    re.compile(r"\n|(?<=[。！？])(?![」』”）])|(?<=[!?؟।])(?=\s)|(?<=[^\s.]{3}\.)(?=\s)|(?<=[가-힣]\.)(?=\s)"),
    re.compile(r"\n"),
    re.compile(r"\n[ \t\r]*\n"),
)


@dataclass(frozen=True, slots=True)
class Segment:
    text: str
    lead: str
    """The whitespace before it, with which neighbours are joined again exactly as they were written."""
    fenced: bool = False


def take_command(text: str) -> tuple[Command | None, str]:
    if found := _COMMAND.match(text):
        return cast(Command, found[1].lower()), text[found.end() :]
    return None, text


def take_context(text: str, delimiters: Delimiters) -> tuple[str, list[str]]:
    """The user's own words, and the passages that the app put among them, delimiters included."""
    passages = []
    for opening, closing in delimiters:
        own, at = [], 0
        while (start := text.find(opening, at)) >= 0:
            end = text.find(closing, start + len(opening))
            end = len(text) if end < 0 else end + len(closing)
            own.append(text[at:start])
            passages.append(text[start:end])
            at = end
        text = "".join(own) + text[at:]
    return text, passages


def cut(text: str) -> list[Segment]:
    """Every character of `text` but its outer whitespace is in one segment or in one lead."""
    fences = [found.span() for found in _FENCE.finditer(text)]
    for pattern in _CUTS:
        spans = list(_spans(text, fences, pattern))
        if len(spans) <= MAX_SEGMENTS:
            break
    else:
        spans = _merged(spans)
    segments: list[Segment] = []
    at = 0
    for start, end, fenced in spans:
        segments.append(Segment(text[start:end], text[at:start] if segments else "", fenced))
        at = end
    return segments


_Span: TypeAlias = tuple[int, int, bool]


def _spans(text: str, fences: list[tuple[int, int]], pattern: re.Pattern[str]) -> Iterator[_Span]:
    at = 0
    for fence_start, fence_end in [*fences, (len(text), len(text))]:
        for end in [*(found.end() for found in pattern.finditer(text, at, fence_start)), fence_start]:
            yield from _trimmed(text, at, end, fenced=False)
            at = end
        yield from _trimmed(text, fence_start, fence_end, fenced=True)
        at = fence_end


def _trimmed(text: str, start: int, end: int, *, fenced: bool) -> Iterator[_Span]:
    piece = text[start:end]
    if bare := piece.strip():
        start += len(piece) - len(piece.lstrip())
        yield start, start + len(bare), fenced


def _merged(spans: list[_Span]) -> list[_Span]:
    """The first and last pieces stay apart, since a request comes before or after what it is about."""
    first, *middle, last = spans
    size = -(-len(middle) // (MAX_SEGMENTS - 2))
    runs = (middle[at : at + size] for at in range(0, len(middle), size))
    return [first, *((run[0][0], run[-1][1], any(span[2] for span in run)) for run in runs), last]
