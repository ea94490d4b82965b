"""What a request in another format becomes in Chat Completions, and how a server's own fields travel back and forth.

Some servers add fields to a reply, such as `reasoning_content` or a signature on a call, and refuse a history that
lacks them. The client's format has no place for them, so they are sealed into a block that clients return unread.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from givens.core.chat.messages import Message, Part
from givens.core.text.jsontext import dumps, loads

OWN = "_givens_"
"""In every id and signature that the proxy makes up, and that the provider has therefore never heard of."""
REASONING = ("reasoning_content", "reasoning")
"""The fields in which servers give a model's reasoning as text."""
_PARTS = ("text", "image_url", "file", "input_audio")


class UncarriedError(Exception):
    """The message names what Chat Completions has no place for."""


@dataclass(slots=True)
class Translation:
    messages: list[Message] = field(default_factory=list)
    """A tool's result may still hold attachments here."""
    options: dict[str, Any] = field(default_factory=dict)
    hints: dict[str, Any] = field(default_factory=dict)
    """Options that only some models take, and that the answer can do without."""
    namespaced: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The namespace and name of each tool, by the one name that the server knows it by."""


@dataclass(slots=True)
class Extras:
    """The server's own fields on one reply."""

    message: dict[str, Any] = field(default_factory=dict)
    calls: dict[str, Any] = field(default_factory=dict)
    """By the call's id."""

    def __or__(self, other: "Extras") -> "Extras":
        return Extras(self.message | other.message, self.calls | other.calls)


def seal(**fields: Any) -> str:
    return OWN + urlsafe_b64encode(dumps(fields)).decode()


def is_sealed(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(OWN)


def extras_in(thoughts: Iterable[tuple[Any, Any]]) -> Extras:
    """From the text and the signature of each piece of a reply's reasoning.

    Another provider's signature means nothing to this server, which gets only the text.
    """
    shown, sealed = Extras(), Extras()
    for text, signature in thoughts:
        fields = _unsealed(signature)
        if text and isinstance(text, str):
            name = fields["field"] if fields.get("field") in REASONING else REASONING[0]
            shown.message[name] = shown.message.get(name, "") + text
        if isinstance(fields.get("message"), dict) and isinstance(fields.get("calls"), dict):
            sealed |= Extras(fields["message"], fields["calls"])
    return shown | sealed


def carried(part: Part) -> Part:
    if part["type"] not in _PARTS:
        raise UncarriedError(f"this {part['type']}")
    return part


def _unsealed(signature: Any) -> dict[str, Any]:
    try:
        fields = loads(urlsafe_b64decode(signature.removeprefix(OWN))) if is_sealed(signature) else {}
    except ValueError:
        return {}
    return fields if isinstance(fields, dict) else {}
