"""Where the sentences of one line end."""

import re
from collections.abc import Iterator

from sentencex import get_sentence_boundaries

_REACH = 4000
"""Of a longer line only this much at either end is cut, which bounds the time. A request is at one of the ends."""
_SURROGATE = re.compile("[\ud800-\udfff]")
_ONE_SENTENCE = re.compile(r"[\w ,'-]*+[.!?\s]?\s*+")
_LONE_LETTER = re.compile(r"(?<=[^\W\d_]{2} )([^\W\d_])\. +(?=[A-Z][^\W\d_])")
_ORDINAL = re.compile(r"\b\d\d?\. ")
_QUOTED_MARKS = re.compile(r"""(?<!\w)(['"`])[^\w\s]+\1\s*\Z""")
_LIST_NUMBER = re.compile(r"[\s#*>-]*(\d{1,3}|[a-z])\.\**\s*")


def sentence_ends(line: str, *, among_lines: bool) -> Iterator[int]:
    """The offsets after each sentence but the last. `among_lines`: the message has other lines, as a list does."""
    if _ONE_SENTENCE.fullmatch(line):
        return
    windows = [(0, len(line))] if len(line) <= 2 * _REACH else [(0, _REACH), (len(line) - _REACH, len(line))]
    in_list = among_lines
    for offset, limit in windows:
        # The library takes only valid Unicode. Its English rules know the marks of every script.
        window = _SURROGATE.sub("\ufffd", line[offset:limit])
        # A point can make an ordinal, as in "3. März". Only the German rules know that.
        ends = _ORDINAL.search(window) and {found["end_index"] for found in get_sentence_boundaries("de", window)}
        for found in get_sentence_boundaries("en", window)[:-1]:
            if ends and found["end_index"] not in ends and _ORDINAL.search(found["text"][-6:]):
                continue
            if _is_within_code(window, found["end_index"]):
                continue
            number = _LIST_NUMBER.fullmatch(found["text"])
            # "25. I live in Oslo." opens with an answer, and "1. Buy milk." with a list's number.
            if number and (in_list or number[1] in "1a"):
                in_list = True
            else:
                yield offset + found["end_index"]
        # The library takes any lone letter for an initial, as in "The rest is b. Go on."
        yield from (offset + found.end() for found in _LONE_LETTER.finditer(window) if found[1].islower())


def _is_within_code(line: str, end: int) -> bool:
    """As in `x!=y`, or after a quoted `'.'`. Scripts that put no space after a sentence are not ASCII."""
    around = line[end - 1 : end + 1]
    return (around.isascii() and around.split() == [around]) or bool(_QUOTED_MARKS.search(line[:end][-12:]))
