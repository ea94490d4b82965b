"""How much of something a reply has. Where people count in more than one way, the usual way comes first."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING

from icu4py.breakers import WordBreaker

from givens.core.checks.check import Count
from givens.core.text.matching import is_unspaced
from givens.core.text.sentences import sentence_ends

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

RULE = re.compile(r"^ *(?:\* *){3,}$|^ *-{3,} *$|^ *_{3,} *$", re.MULTILINE)
_BLANK_LINE = re.compile(r"\n[ \t]*\n")
_BETWEEN_WORDS = re.compile(r"[\s|—…]+|--")
_FULL_STOP = re.compile(r"[.!?。！？؟।][\"'”’)\]*_]{0,4}$")
_DOT = re.compile(r"^ *[•‣◦・] ?", re.MULTILINE)
_WINDOW = 4000


class Markdown:
    """A reply, by its blocks."""

    def __init__(self, text: str) -> None:
        self.text = unicodedata.normalize("NFC", text.encode(errors="replace").decode()).strip()

    @cached_property
    def _tokens(self) -> list["Token"]:
        return _parser().parse(_DOT.sub("- ", self.text))

    @cached_property
    def prose(self) -> str:
        """Without code blocks, and without the marks that open a line."""
        return "\n".join(token.content for token in self._tokens if token.type == "inline")

    @cached_property
    def code(self) -> list[str]:
        return [token.content for token in self._tokens if token.type == "fence"]

    def counts(self, kind: Count) -> tuple[int, ...]:
        match kind:
            case "words":
                words = _words(self.prose)
                return words, words + _words("\n".join(self.code)), max(words, len(re.findall(r"\w+", self.text)))
            case "sentences":
                body, headings = [*_sentences(self._body())], [*_sentences(self.prose)]
                return len(body), len(headings), sum(bool(_FULL_STOP.search(each[-8:].rstrip())) for each in body) or 1
            case "paragraphs":
                return self._paragraphs()
            case "bullets":
                items = [token for token in self._tokens if token.type == "list_item_open"]
                outer = [item for item in items if item.level == 1]
                dots = [item for item in items if not item.info]
                return sum(not item.info for item in outer) or len(outer), len(outer), len(dots) or len(items)
            case "characters":
                return (len(self.text),)

    def _body(self) -> str:
        pairs = zip(self._tokens, self._tokens[1:], strict=False)
        return "\n".join(inner.content for outer, inner in pairs if outer.type == "paragraph_open")

    def _paragraphs(self) -> tuple[int, ...]:
        sections = [section for section in RULE.split(self.text) if section.strip()]
        runs = sum(bool(run.strip()) for section in sections for run in _BLANK_LINE.split(section))
        blocks = sum(
            token.level == 0 and token.type.endswith(("paragraph_open", "quote_open")) for token in self._tokens
        )
        lists = any(token.type.endswith("list_open") for token in self._tokens)
        ways = (runs, blocks) if lists and not self.code else (blocks, runs)
        return (len(sections), *ways) if len(sections) > 1 else ways


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Models indent prose, and put a rule right under a line of it.
    return MarkdownIt("commonmark").disable(["inline", "text_join", "code", "html_block", "lheading", "reference"])


def _words(text: str) -> int:
    runs = _BETWEEN_WORDS.split(text)
    words = (word for run in runs for word in (WordBreaker(run, "root") if is_unspaced(run) else [run]))
    return sum(any(map(str.isalnum, word)) for word in words)


def _sentences(text: str) -> Iterator[str]:
    for line in text.splitlines():
        ends = [
            at + end
            for at in range(0, len(line), _WINDOW)
            for end in sentence_ends(line[at : at + _WINDOW], among_lines=False)
        ]
        pieces = (line[start:end] for start, end in zip([0, *ends], [*ends, len(line)], strict=True))
        yield from (piece for piece in pieces if any(map(str.isalnum, piece)))
