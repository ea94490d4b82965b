"""Find the material in a message by its layout: what is fenced, and pasted logs, traces, tables and code.

Material can neither confirm nor withdraw anything, so in doubt a line is the user's own.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TypeAlias

Span: TypeAlias = tuple[int, int]

# Three quotes after an indent open a docstring, which belongs to the code around it.
_OPENING = re.compile(
    r'`{3,}+|(?<![^\s:])(?<!  )(?<!\t)"""(?!")|^ {0,3}~{3,}+(?=[ \t]*[\w+#-]*[ \t\r]*$)', re.MULTILINE
)
_CLOSING = {
    "`": re.compile(r"`{3,}+"),
    # In a CSV row, three quotes end a field that ends in a quotation, and the next field follows.
    '"': re.compile(r'"""(?!"|[,;]\S)'),
    "~": re.compile(r"^ {0,3}~{3,}+(?=[ \t\r]*$)", re.MULTILINE),
}
_REST_OF_OPENING_LINE = re.compile(r"[\w+#-]*[ \t\r]*\n")
_BLANK_LINE = re.compile(r"\n[ \t\r]*+\n")

_LIST_ENTRY = re.compile(r"\s*(?:[-*•]|\d{1,3}[.)])\s+[^\s-]")
_STARTS_AS_OUTPUT = re.compile(
    r"""\s*+(?:
        \[?(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL|CRITICAL|FAILED|PASSED)\b
      | (?:\S++\ ++){0,3}?\S*?\d\d:\d\d:\d\d | \[\ *\d+\.\d+\] | (?:npm|yarn)\ (?:ERR|WARN|error|warn)
      | Traceback\ \( | File\ " | at\ \S++(?:\ ?\(|\s*$) | Caused\ by: | Exception\ in\ thread | \.\.\.\ \d+\ more
      | During\ handling\ of | The\ above\ exception | goroutine\ \d | \#\d+\ +0x
      | [\w.$]*(?:Error|Exception|Warning)(?::|\s*$) | (?:error|warning|panic|fatal)(?:\[\w+\])?:
      | \S+\.\w+:\d+ | \$\ \w | >>>\ | [-=+|_^~]{4}
      | "[^"]*"\ ?: | [\]})] | </?[a-zA-Z][^>]*> | \w+=\S+\ \w+=
      | (?:def|class)\ \w+[(:] | import\ [\w.]+\s*$ | from\ [\w.]+\ import\ | \#include
    )""",
    re.VERBOSE,
)
_CELLS = re.compile(r"\|.*\||\S\t+\S|\S {2,}+\S.* {2,}+\S|\S[,;](?!\d{3}\b)\S.*[,;]|^\S*[,;]\S+$")
_SENTENCE_MARKS = tuple(".!?。！？؟।")
_WORDS_IN_A_ROW = re.compile(r"(?:(?<!\S)[^\W\d_]++,? ){3}")
_DIGITS = re.compile(r"\d+")

_LOOKED_AT = 160
"""Characters of each line."""
_LEAST_LINES = 3
_LEAST_ALIKE = 10
"""So many lines that begin alike, or have as many commas, are output in a format that no pattern here knows."""
_LONGEST_GAP = 2
"""Lines of no known kind within a paste, such as a message that runs on."""
_LINES_AT_EITHER_END = 500


def material_in(text: str, openings: Iterable[str] = ()) -> list[Span]:
    """In order, and apart. `openings` are those of context delimiters: any that is still in `text` was never closed."""
    if "\n" not in text:
        return list(_fenced(text))
    found = [*_fenced(text), *(_left_open(text, at) for opening in openings if (at := _line_with(text, opening)) >= 0)]
    spans: list[Span] = []
    at = 0
    for start, end in [*_joined(found), (len(text), len(text))]:
        spans += [*_pasted(text, at, start), (start, end)]
        at = end
    return [(start, end) for start, end in spans if start < end]


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def _line_with(text: str, opening: str) -> int:
    """Where `opening` begins or ends a line. In the middle of one, the user is talking about it."""
    mark = re.escape(opening)
    found = re.search(rf"^{mark}|{mark}[ \t\r]*$", text, re.MULTILINE) if opening in text else None
    return found.start() if found else -1


def _fenced(text: str) -> Iterator[Span]:
    if not any(mark in text for mark in ("```", '"""', "~~~")):
        return
    at = 0
    never_closed: set[str] = set()
    while opening := _OPENING.search(text, at):
        fence, at = opening[0].strip(), opening.end()
        if fence[0] in never_closed:
            continue
        closings = _CLOSING[fence[0]].finditer(text, at)
        if closing := next((found for found in closings if len(found[0].strip()) >= len(fence)), None):
            at = closing.end()
            yield opening.start(), at
            continue
        never_closed.add(fence[0])
        # People also use tildes as a rule between paragraphs, and quotes for all sorts of things.
        if fence[0] == "`" and _REST_OF_OPENING_LINE.match(text, at):
            start, at = _left_open(text, opening.start())
            yield start, at


def _left_open(text: str, start: int) -> Span:
    """What was opened at `start` and never closed ends before the last paragraph or line, if a person wrote that."""
    end = len(text.rstrip())
    breaks = [found.end() for found in _BLANK_LINE.finditer(text, start, end)]
    last = breaks[-1] if breaks else text.rfind("\n", start, end) + 1
    line = text[last:end].partition("\n")[0]
    is_request = last > start and not line[:1].isspace() and not _is_output(line) and not _is_code(line)
    return start, last if is_request else end


def _is_code(line: str) -> bool:
    return (not _WORDS_IN_A_ROW.search(line[:_LOOKED_AT]) and line.rstrip().endswith((")", "]"))) or " = " in line[:24]


def _pasted(text: str, start: int, end: int) -> Iterator[Span]:
    lines = text[start:end].split("\n")
    if len(lines) < _LEAST_LINES:
        return
    if len(lines) > 2 * _LINES_AT_EITHER_END:
        # Nobody types so much. The middle goes with the line that it starts with, which bounds the time.
        middle = slice(_LINES_AT_EITHER_END, -_LINES_AT_EITHER_END)
        lines[middle] = ["\n".join(lines[middle])]
    output = _sorted(lines)
    if not any(output):
        return
    run: list[Span] = []
    gap, after_blank = 0, False
    for line, is_output in zip(lines, output, strict=True):
        span, start = (start, start + len(line)), start + len(line) + 1
        if is_output or (run and not gap and line[:1] in (" ", "\t") and line.strip() and not _LIST_ENTRY.match(line)):
            run.append(span)
            gap, after_blank = 0, False
        elif not line.strip():
            after_blank = True
        else:
            gap += 1
        spoken = gap and (after_blank or line.rstrip().endswith(("?", "？", ":")))
        if spoken or gap > _LONGEST_GAP:
            if len(run) >= _LEAST_LINES:
                yield run[0][0], run[-1][1]
            run = []
    if len(run) >= _LEAST_LINES:
        yield run[0][0], run[-1][1]


def _sorted(lines: list[str]) -> list[bool]:
    """Whether each line is a program's output."""
    output = [_is_output(line) for line in lines]
    prose = [_reads_as_prose(line) for line in lines]
    if prose.count(False) < _LEAST_ALIKE:
        return output
    for likeness in (_first_word, _commas):
        at = 0
        for key, group in groupby(None if plain else likeness(line) for line, plain in zip(lines, prose, strict=True)):
            count = len(list(group))
            if key and count >= _LEAST_ALIKE:
                output[at : at + count] = [True] * count
            at += count
    return output


def _reads_as_prose(line: str) -> bool:
    return line.rstrip().endswith(_SENTENCE_MARKS) or bool(_LIST_ENTRY.match(line))


def _first_word(line: str) -> str:
    return _DIGITS.sub("0", line[:_LOOKED_AT].strip().partition(" ")[0])


def _commas(line: str) -> int:
    return line.partition("\n")[0].count(",")


def _is_output(line: str) -> bool:
    head, line = line[:_LOOKED_AT].partition("\n")[0].rstrip(), line.rstrip()
    if not head or line.endswith(("?", "？", "؟")) or _LIST_ENTRY.match(head):
        return False
    if _STARTS_AS_OUTPUT.match(head) or line.endswith(("{", "}", ");", "[")):
        return True
    return not line.endswith(_SENTENCE_MARKS) and bool(_CELLS.search(head)) and not _WORDS_IN_A_ROW.match(head)
