"""The wire formats that the proxy serves. Routes, settings, metrics and error shapes all follow from this list."""

from collections.abc import Mapping

from givens.formats.anthropic.format import MessagesFormat
from givens.formats.base import WireFormat
from givens.formats.openai_chat.format import ChatFormat
from givens.formats.openai_responses.format import ResponsesFormat
from givens.service.upstream import CHAT

_ALL: tuple[WireFormat, ...] = (ChatFormat(), ResponsesFormat(), MessagesFormat())

FORMATS = {wire.path: wire for wire in _ALL}
KEY_HEADERS = (*dict.fromkeys(wire.key_header for wire in _ALL if wire.key_header != "authorization"), "api-key")
"""Where a client may send its key, if not as a bearer token. The last is Azure's."""


def format_for(route: str, headers: Mapping[str, str]) -> WireFormat:
    """Whose conventions a request follows. `route` is below `/v1/`, and need not be a conversation's."""
    return FORMATS.get(route) or next((wire for wire in _ALL if wire.claims(route, headers)), FORMATS[CHAT])
