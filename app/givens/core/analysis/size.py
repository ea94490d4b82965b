"""Whether new steps would add too many items, told before the far greater work of entering them."""

from collections.abc import Sequence

from givens.core.chat.history import Step
from givens.core.chat.messages import attachments_of, text_of
from givens.core.chat.text_tools import is_output
from givens.core.text.segments import MAX_SEGMENTS, Delimiters, count_segments, take_command, take_context


def adds_more_than(room: int, steps: Sequence[Step], delimiters: Delimiters) -> bool:
    """In doubt it says no, and the ledger is counted afterwards."""
    said = [message for step in steps for message in step.messages if message["role"] == "user"]
    room -= sum(len(attachments_of(message)) for message in said)
    for done, message in enumerate(said):
        if room < 0 or (len(said) - done) * MAX_SEGMENTS <= room:
            break
        if not is_output(text := text_of(message)):
            room -= count_segments(take_command(take_context(text, delimiters)[0])[1], delimiters)
    return room < 0
