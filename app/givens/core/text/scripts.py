"""The languages that their script gives away."""

import re

_HANGUL, _KANA, _HAN = "\uac00-\ud7a3", "\u3041-\u30ff", "\u4e00-\u9fff"
_RUN = re.compile(rf"([{_HANGUL}]+)|([{_KANA}{_HAN}]+)|[^\W\d_{_HANGUL}{_KANA}{_HAN}]+")
_LETTERS_IN_A_WORD = 5
"""Where no spaces part the words. It errs on the high side, so that a quoted phrase does not outvote its sentence."""


def language_by_script(text: str) -> str | None:
    """Korean, Japanese or Chinese, if most of `text` is written in it. The opening word counts twice."""
    if text.isascii():
        return None
    unspaced = "ja" if re.search(f"[{_KANA}]", text) else "zh"
    votes: dict[str | None, float] = {None: 0, "ko": 0, unspaced: 0}
    for index, run in enumerate(_RUN.finditer(text)):
        language = "ko" if run[1] else unspaced if run[2] else None
        votes[language] += max(1, len(run[2] or "") / _LETTERS_IN_A_WORD) + (index == 0)
    return max(votes, key=votes.__getitem__)
