"""A request on its way to a plan: first with its session found, then laid over that session's ledger."""

from dataclasses import dataclass
from functools import cached_property

from givens.core.chat.history import History, Step
from givens.core.chat.messages import tokens_in, tokens_in_text
from givens.core.gate.decision import Situation
from givens.core.ledger.session import Session
from givens.core.prompt import additions
from givens.core.prompt.view import PromptContext
from givens.core.text.jsontext import dumps
from givens.service.ports import Call, SessionKey
from givens.service.records import Mode
from givens.service.turn.plan import TurnRequest

_REPLY_TOKENS = 1024


@dataclass(frozen=True, slots=True)
class Located:
    request: TurnRequest
    call: Call
    mode: Mode
    key: SessionKey
    history: History


@dataclass(frozen=True)
class TakenIn:
    turn: Located
    session: Session
    copies: dict[int, Step]
    summarised: bool
    degraded: tuple[str, ...] = ()
    waited: bool = False

    @cached_property
    def scene(self) -> PromptContext:
        ledger, request = self.session.ledger, self.turn.request
        room = None
        if request.window is not None:
            reply = min(request.chat.max_tokens or _REPLY_TOKENS, request.window // 2)
            room = int((request.window - reply) / ledger.token_scale) - tool_tokens(request)
        policy = request.policy
        return PromptContext(
            ledger, self.turn.history, self.copies, self.summarised, policy.context, room, policy.shape
        )

    @cached_property
    def too_long(self) -> bool:
        """Whether the view, as it stands, is too large for the model's window."""
        if self.scene.room is None:
            return False
        changed = additions.for_pass(self.scene).messages
        return (tokens_in(changed) if changed else self.turn.history.tokens) > self.scene.room

    @cached_property
    def situation(self) -> Situation:
        request, ledger = self.turn.request, self.session.ledger
        if self.session.head != ledger.turn.node:
            return Situation(shadow=self.turn.mode == "shadow", tool_loop=True)
        return Situation(
            shadow=self.turn.mode == "shadow",
            proceed=request.proceed,
            has_tools=bool(request.chat.tools),
            needs_data=request.chat.needs_data or bool(self.turn.history.prefill),
            # A brief of the first turn would be no shorter.
            overflows=self.too_long and ledger.turn.number > 1,
            lost=additions.lost(self.scene),
            out_of_sight=additions.out_of_sight(self.scene),
            may_lack_reference=additions.may_lack_reference(self.scene),
            trimmed=len(self.copies) < len(ledger.path),
        )


def tool_tokens(request: TurnRequest) -> int:
    return tokens_in_text(dumps(request.chat.tools).decode()) if request.chat.tools else 0
