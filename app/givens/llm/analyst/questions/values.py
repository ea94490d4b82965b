"""Find the dates, times, counts and names in an English sentence, so that two of a kind can be compared.

A change of mind seldom repeats the sentence that it changes: "Make it on March 11th", and later "Tuesday is better".
"""

import re
from dataclasses import dataclass

_UNITS = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_MONTH = "january|february|march|april|may|june|july|august|september|october|november|december"
_WEEKDAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_DAY = r"\d{1,2}(?:st|nd|rd|th)"
_HOUR = rf"(?:(?:half|quarter) (?:past|to) )?(?:\d{{1,2}}(?::\d\d)?|{_UNITS})(?: o['\"’]clock)?"
_PART = "(?:morning|afternoon|evening|night)"
_SCALE = "hundred|thousand|million|billion|dozen"
_NUMERAL = (
    rf"(?:{_UNITS}|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|{_SCALE})"
)
_NUMBER = rf"(?>(?:\d+(?:[.,]\d+)*|{_NUMERAL}\b)(?:(?:[ -]| and ){_NUMERAL}\b)*)"
_NAME = r"[A-Z][\w'’&-]*"
_KINDS = {
    "date": rf"(?:the )?(?:{_MONTH}) (?:{_DAY}|\d{{1,2}})"
    rf"|(?:the )?(?:{_DAY}|\d{{1,2}}) of (?:{_MONTH}|(?:this|next) month)"
    rf"|the {_DAY}|(?:(?:this|next) )?{_WEEKDAY}(?: (?:this|next) week)?|(?:the )?day after tomorrow|tomorrow|today",
    "time": rf"{_HOUR} ?[ap]\.?m|{_HOUR} in the {_PART}|{_PART} \d{{1,2}}(?::\d\d)?|\d{{1,2}}:\d\d",
    "money": rf"[$€£]{_NUMBER}|{_NUMBER} (?:dollars|bucks|euros)",
    "count": rf"{_NUMBER}(?= (?P<counted>[a-z]{{3,}}))",
}
_VALUE = re.compile(
    r"(?<![\w:/-])(?<!\d[.,])(?:(?i:"
    + "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items())
    + rf")|(?<=[\w,] )(?!I\b)(?P<name>{_NAME}(?: (?!I\b){_NAME})*))(?![\w:])"
)
_ROLE = re.compile(r"\b(in|from|to|with|at) (?:the )?\Z")
_PEOPLE = ("people", "person", "guest", "seat")
_FILLER = ("the", "of", "in", "this", "next", "week", "month", "st", "nd", "rd", "th", "o", "clock", "dollars", "bucks")
_SYNONYMS = {unit: str(number) for number, unit in enumerate(_UNITS.split("|"), 1)}
_SYNONYMS |= {"morning": "am", "afternoon": "pm", "evening": "pm", "night": "pm"}


@dataclass(frozen=True, slots=True)
class Value:
    words: str
    kind: str
    role: str = ""
    """What a count counts, or the preposition before a name."""

    def is_like(self, other: "Value") -> bool:
        """Whether the two could answer one question. Of a name with no preposition, nothing is known."""
        return (self.kind, self.role) == (other.kind, other.role) != ("name", "")

    def is_same(self, other: "Value") -> bool:
        ours, theirs = _gist(self.words), _gist(other.words)
        # "The 4th" may well be "March 4th", but $2 is not $2 million.
        return ours == theirs if self.kind in ("count", "money") else ours <= theirs or theirs <= ours


def values_in(text: str) -> list[Value]:
    found = []
    for match in _VALUE.finditer(text):
        kind, role = next(kind for kind in (*_KINDS, "name") if match[kind]), ""
        if kind == "count":
            role = match["counted"].casefold().removesuffix("s")
            role = _PEOPLE[0] if role in _PEOPLE else role
        elif kind == "name" and (before := _ROLE.search(text, 0, match.start())):
            role = before[1]
        found.append(Value(match[0], kind, role))
    return found


def _gist(words: str) -> set[str]:
    """The same for "7 pm" and "seven in the evening"."""
    parts = re.findall(r"\d+(?:[.,:]\d+)*|[^\W\d]+", words.casefold().replace(".m", "m").replace(":00", ""))
    return {_SYNONYMS.get(part, part) for part in parts if part not in _FILLER}
