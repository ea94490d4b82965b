"""Each target takes any bytes, and raises only if Givens broke a promise about them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from givens.core.analysis.apply_reply import apply_reply
from givens.core.analysis.apply_turn import apply_turn
from givens.core.analysis.backlog import Batch
from givens.core.analysis.intake import take_in
from givens.core.chat.history import read_history, reply_step
from givens.core.gate.policy import Policy
from givens.core.ledger.items import SHAPES
from givens.core.ledger.session import Session, replay
from givens.core.prompt import brief
from givens.core.text.jsontext import dumps, loads
from givens.formats import sse
from givens.formats.anthropic.format import MessagesFormat
from givens.formats.base import WireFormat
from givens.formats.hold_back import HoldBack
from givens.formats.openai_chat.format import ChatFormat
from givens.formats.openai_responses.format import ResponsesFormat
from givens.llm.analyst.form.schema import CallForm, ReplyForm, TurnForm, read_form
from givens.service.errors import AnalystError, RefusedError
from givens.service.turn.plan import Reply
from givens.store import codec
from givens.web.security.limits import nests_deeper

WIRES: dict[str, WireFormat] = {"chat": ChatFormat(), "messages": MessagesFormat(), "responses": ResponsesFormat()}
_TALK = [
    {"role": "user", "content": "Weigh my stones. I have 80 stones of 75 pounds."},
    {"role": "assistant", "content": "Assuming dry stones, 6000 pounds. Shall I convert it?"},
    {"role": "user", "content": "Sorry, 60 pounds. Yes."},
]


def request(wire: WireFormat, data: bytes) -> None:
    """A body is refused, or it can be stored, restarted and answered."""
    try:
        body = None if nests_deeper(data, 100) else loads(data)
    except ValueError:
        return
    if not isinstance(body, dict):
        return
    try:
        chat = wire.parse(body)
    except RefusedError as error:
        dumps(wire.error(error))
        return
    session = Session()
    take_in(session, read_history(chat.messages).steps, Policy())
    stored = codec.entries_of(loads(dumps(session.unsaved)))
    assert replay(stored).ledger.items.keys() == session.ledger.items.keys()
    view = brief.preview(session.ledger, None, "problem") if session.ledger.items else chat.messages
    dumps(wire.rewrite(body, chat, view, None))
    wire.say("Which day?", body)


def stream(wire: WireFormat, data: bytes) -> None:
    """However a stream is cut into chunks, every byte is relayed in order, and its reply can be recorded."""
    size = 1 + len(data) % 61
    passed, held = (HoldBack(wire, {"model": "model"}, holds_calls=True) for _ in range(2))
    for chunk in (*(data[at : at + size] for at in range(0, len(data), size)), None):
        passed.feed(chunk)
        held.feed(chunk)
    assert passed.release() + b"".join(passed.end()) == data
    _record(passed.reply)
    _record(wire.read(sse.payload_of(data)))
    passed.end_broken(RefusedError(502, "upstream_broke_off", "It broke off."))
    if held.holding and held.reply.complete:
        held.end_asking("Which day?")
        _record(held.released)


def _record(reply: Reply) -> None:
    for choice in reply.choices:
        take_in(Session(), [reply_step([choice])], Policy())


def analyst(data: bytes) -> None:
    """Whatever the analyst says is applied or rejected, and leaves a log that folds to the same ledger."""
    text, session, steps = data.decode(errors="replace"), Session(), read_history(_TALK).steps
    take_in(session, steps[:2], Policy())
    with suppress(AnalystError):
        apply_reply(session, session.ledger.replies()[-1], read_form(ReplyForm, text).about_the_reply())
    take_in(session, steps[2:], Policy())
    with suppress(AnalystError):
        due = Batch(2, tuple(session.ledger.unread), None)
        apply_turn(session, due, read_form(TurnForm, text).proposal(), Policy())
    with suppress(AnalystError):
        read_form(CallForm, text)
    for shape in SHAPES:
        brief.preview(session.ledger, None, shape)
    assert replay(codec.entries_of(loads(dumps(session.unsaved)))).ledger == session.ledger


TARGETS: dict[str, Callable[[bytes], None]] = {
    **{f"{name}-{check.__name__}": partial(check, wire) for check in (request, stream) for name, wire in WIRES.items()},
    "analyst": analyst,
}
