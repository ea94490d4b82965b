"""Each target takes any bytes, and raises only if Givens broke a promise about them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from givens.core import brief
from givens.core.accept_reply import accept_reply
from givens.core.accept_turn import accept_turn
from givens.core.events import Decision
from givens.core.history import read_history, reply_step
from givens.core.intake import take_in
from givens.core.jsontext import dumps, loads
from givens.core.policy import Policy
from givens.core.session import Session, replay
from givens.llm.analyst.forms import CallForm, ReplyForm, TurnForm, read_form
from givens.service.errors import AnalystError, RefusedError
from givens.service.requests import Reply
from givens.store import codec
from givens.web import sse
from givens.web.limits import nests_deeper
from givens.web.sieve import Sieve
from givens.web.wires.base import Wire
from givens.web.wires.chat import ChatWire
from givens.web.wires.messages import MessagesWire
from givens.web.wires.responses import ResponsesWire

WIRES: dict[str, Wire] = {"chat": ChatWire(), "messages": MessagesWire(), "responses": ResponsesWire()}
_RESTART = Decision("restart", "requested")
_TALK = [
    {"role": "user", "content": "Weigh my stones. I have 80 stones of 75 pounds."},
    {"role": "assistant", "content": "Assuming dry stones, 6000 pounds. Shall I convert it?"},
    {"role": "user", "content": "Sorry, 60 pounds. Yes."},
]


def request(wire: Wire, data: bytes) -> None:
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
    stored = codec.decode_entries(codec.encode(session.unsaved))
    assert replay(stored).ledger.items.keys() == session.ledger.items.keys()
    view = list(brief.render(session.ledger, _RESTART, None).messages) if session.ledger.items else chat.messages
    dumps(wire.rewrite(body, chat, view, None))
    wire.say("Which day?", body)


def stream(wire: Wire, data: bytes) -> None:
    """However a stream is cut into chunks, every byte is relayed in order, and its reply can be recorded."""
    size, following = 1 + len(data) % 61, wire.follow({"model": "model"})
    sieve = Sieve(following, holds_calls=True)
    relayed = b"".join(sieve.feed(data[at : at + size]) for at in range(0, len(data), size))
    assert relayed + sieve.rest() == data
    _record(reply := following.reply())
    _record(wire.read(sse.payload_of(data)))
    following.end_broken(RefusedError(502, "upstream_broke_off", "It broke off."))
    if sieve.before_calls and reply.complete:
        _record(sieve.before_calls.end_with("Which day?", reply)[1])


def _record(reply: Reply) -> None:
    for choice in reply.choices:
        take_in(Session(), [reply_step([choice])], Policy())


def analyst(data: bytes) -> None:
    """Whatever the analyst says is applied or rejected, and leaves a log that folds to the same ledger."""
    text, session, steps = data.decode(errors="replace"), Session(), read_history(_TALK).steps
    take_in(session, steps[:2], Policy())
    with suppress(AnalystError):
        accept_reply(session, session.ledger.replies()[-1], read_form(ReplyForm, text).proposal())
    take_in(session, steps[2:], Policy())
    with suppress(AnalystError):
        accept_turn(session, read_form(TurnForm, text).proposal())
    with suppress(AnalystError):
        read_form(CallForm, text)
    brief.render(session.ledger, _RESTART, None)
    assert replay(codec.decode_entries(codec.encode(session.unsaved))).ledger == session.ledger


TARGETS: dict[str, Callable[[bytes], None]] = {
    **{f"{name}-{check.__name__}": partial(check, wire) for check in (request, stream) for name, wire in WIRES.items()},
    "analyst": analyst,
}
