"""Whether one reply is a later version of another, so that nothing is lost with the earlier one."""

import re

from givens.core.text.matching import numbers_in, words_in

_SHARED = 0.7
_DEFINED = re.compile(
    r"^(?:(?:async|export|public|static|pub)\s+)*(?:def|class|function|func|fn|const|let|var|import)\s+(\w+)|^(\w+)\s*=[^=]",
    re.MULTILINE,
)


def supersedes(later: str, earlier: str) -> bool:
    """It has most of the earlier one's words, and defines every name that the earlier one's code does."""
    old, new = _vocabulary(earlier), _vocabulary(later)
    return len(old & new) >= _SHARED * len(old) > 0 and _names(earlier) <= _names(later)


def _vocabulary(text: str) -> set[str]:
    return {*words_in(text.casefold()), *numbers_in(text)}


def _names(text: str) -> set[str]:
    return {keyword or assigned for keyword, assigned in _DEFINED.findall(text)}
