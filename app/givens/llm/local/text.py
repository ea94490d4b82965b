"""Messages to tokens, and tokens back to text."""

import re
import secrets
from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from givens.llm.local.request import Message, Tool
from givens.llm.local.template import ChatTemplate


class Codec:
    def __init__(self, folder: Path) -> None:
        self.template = ChatTemplate(folder)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.encode_special_tokens = True  # That is, encode them as ordinary text.
        added = self._tokenizer.get_added_tokens_decoder()
        self._special_ids = {token.content: id_ for id_, token in added.items() if token.special}
        self._special = re.compile(f"({'|'.join(map(re.escape, self._special_ids))})")

    def encode(self, messages: Sequence[Message], tools: Sequence[Tool] = (), opening: str = "") -> list[int]:
        """Only the template may write special tokens: one typed in a message must not be able to start a turn.

        `opening` is put into the model's mouth, as the start of its reply.
        """
        marker = secrets.token_hex()

        def disguise(text: str) -> str:
            return self._special.sub(lambda token: token[0][0] + marker + token[0][1:], text)

        prompt = self.template.render(messages, tools, disguise) + opening
        ids: list[int] = []
        for piece in self._special.split(prompt):
            if piece in self._special_ids:
                ids.append(self._special_ids[piece])
            else:
                ids += self._tokenizer.encode(piece.replace(marker, ""), add_special_tokens=False).ids
        return ids

    def spell(self, token: int) -> str:
        return str(self._tokenizer.decode([token], skip_special_tokens=False))

    def reader(self, stops: Sequence[str]) -> "TextReader":
        return TextReader(self._tokenizer, stops)


class TextReader:
    """Decodes a reply as it grows, holding back half a character or what may be the start of a stop string."""

    def __init__(self, tokenizer: Tokenizer, stops: Sequence[str]) -> None:
        self._tokenizer = tokenizer
        self._stream = DecodeStream(skip_special_tokens=True)
        self._stops = stops
        self._hold = max(map(len, stops), default=1) - 1
        self.held = ""
        self.stopped = False

    def read(self, token: int) -> str:
        text = self.held + (self._stream.step(self._tokenizer, token) or "")
        if found := [text.index(stop) for stop in self._stops if stop in text]:
            self.held, self.stopped = "", True
            return text[: min(found)]
        safe = max(len(text) - self._hold, 0)
        self.held = text[safe:]
        return text[:safe]
