"""Find the numbers in prose, Markdown and LaTeX."""

import re
from fractions import Fraction

# A minus counts only where it cannot be a subtraction, a range or a bullet.
_NUMBER = re.compile(
    r"(?P<minus>(?<![\w)\]])[-−]\$?)?(?<![\w.])(?P<digits>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d{1,40})(?:\.\d{1,40})?|\.\d{1,40})"
)
_NUMBERING = re.compile(r"^[\s#*]*\d+[.)](?=[\s*]+\S)|\b(?:step|case|option) \d+", re.MULTILINE | re.IGNORECASE)
_SMALL = "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
# "One" is left out, since it is more often a pronoun.
_WORDS = (
    {word: value for value, word in enumerate(f"{_SMALL} eighteen nineteen".split(), 2)}
    | {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
    | {"twice": 2, "double": 2, "triple": 3, "thrice": 3, "dozen": 12}
)


def plain(text: str) -> str:
    """Without the numbering of steps, and without LaTeX's ways of writing units and thousands."""
    text = re.sub(r"\{,\}|,\\!", ",", text).replace("\\$", "$")
    text = re.sub(r"\\(?:text|textbf|mathbf|mathrm)\{([^{}]*)\}", r"\1", text)
    text = re.sub(r"\^\{?\d\}?", "", text)
    return _NUMBERING.sub("", text)


def numerals(text: str) -> list[Fraction]:
    return [
        Fraction(found["digits"].replace(",", "")) * (-1 if found["minus"] else 1) for found in _NUMBER.finditer(text)
    ]


def values(text: str) -> set[Fraction]:
    """Every number that the text mentions, in figures or in words."""
    words = re.findall(r"[a-z]+", text.lower())
    return {*numerals(plain(text)), *(Fraction(_WORDS[word]) for word in words if word in _WORDS)}
