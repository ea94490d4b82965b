"""Find what a reply asks of the user."""

import re

SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
ASKING = re.compile(
    r"\?|\b(?:please|let me know|provide\b|need to know|(?:more|additional|enough) (?:information|details)"
    r"|(?:cannot|can't|unable to) (?:be )?(?:determine|calculate))",
    re.IGNORECASE,
)
COURTESY = re.compile(r"\b(?:let me know if|feel free|anything else)\b", re.IGNORECASE)
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_ANSWER_MARK = re.compile(r"\banswer\**:", re.IGNORECASE)
_LISTED = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+(.+)")


def questions(reply: str) -> list[str]:
    """Questions and requests, and the entries of a list that a request opens, as in "I need to know:"."""
    found: list[str] = []
    in_list = False
    for line in filter(str.strip, _CODE.sub("", reply).splitlines()):
        if in_list and (entry := _LISTED.match(line)):
            found.append(entry[1])
            continue
        asking = [one for one in SENTENCE_END.split(line) if ASKING.search(one) and not COURTESY.search(one)]
        in_list = bool(asking) and line.rstrip("* ").endswith(":")
        found += asking
    return found


def ends_by_asking(reply: str) -> bool:
    """Questions before the last paragraph, or before the answer, are mostly those that a model puts to itself."""
    after_answer = _ANSWER_MARK.split(_CODE.sub("\n\n[code]\n\n", reply))[-1]
    *before, last = after_answer.strip().split("\n\n")
    # A list belongs to the paragraph that opens it.
    return bool(questions("\n".join([*before[-1:], last]) if _LISTED.match(last) else last))
