"""Play a recorded conversation through the ledger, with a real analyst and the recorded replies."""

from dataclasses import dataclass, field

from givens.core.analysis.apply_reply import apply_reply
from givens.core.analysis.apply_turn import apply_turn
from givens.core.analysis.excerpt import reply_excerpt, turn_excerpt
from givens.core.analysis.intake import declare, take_in
from givens.core.chat.history import Step, read_history, reply_step
from givens.core.chat.messages import Message, text_of
from givens.core.gate.decision import Situation, decide
from givens.core.gate.policy import Policy
from givens.core.ledger.events import Decision, Replied
from givens.core.ledger.session import Session
from givens.core.prompt import view
from givens.service.errors import AnalystError
from givens.service.ports import Analyst, Call


@dataclass(frozen=True, slots=True)
class Seen:
    decision: Decision
    prompt: str
    """All the text that the answering model would get."""


@dataclass(slots=True)
class Rehearsal:
    analyst: Analyst
    call: Call
    policy: Policy
    system: str = ""
    session: Session = field(default_factory=Session)
    turns: int = 0
    unread: int = 0
    """Turns on which the analyst gave nothing usable."""
    _messages: list[Message] = field(default_factory=list)
    _copies: dict[int, Step] = field(default_factory=dict)
    _planned: tuple[Decision, view.Prompt] | None = None

    async def say(self, text: str) -> Seen:
        """Raises AnalystError if the analyst cannot be reached, since that says nothing about its skill."""
        session, ledger = self.session, self.session.ledger
        self._messages.append({"role": "user", "content": text})
        history = read_history(self._messages)
        self.turns += 1
        try:
            if reply := session.head_reply:
                apply_reply(session, reply, await self.analyst.read_reply(reply_excerpt(ledger, reply), self.call))
        except AnalystError as error:
            _raise_if_unreachable(error)
        self._copies |= take_in(session, history.steps[-1:], self.policy)
        declare(session, self.policy)
        try:
            apply_turn(session, await self.analyst.read_turn(turn_excerpt(ledger, self.system, ""), self.call))
        except AnalystError as error:
            _raise_if_unreachable(error)
            self.unread += 1

        scene = view.PromptContext(ledger, history, self._copies)
        decision = decide(ledger, self.policy, Situation(lost=view.lost(scene)))
        prompt = view.for_restart(scene, decision) if decision.action == "restart" else view.for_pass(scene)
        self._planned = decision, prompt
        sent = () if decision.action in ("block", "recap") else prompt.messages or self._messages
        return Seen(decision, "\n".join(map(text_of, sent)))

    def reply(self, text: str) -> None:
        """The recording goes on even where the gate would have spoken instead."""
        assert self._planned is not None
        (decision, prompt), session = self._planned, self.session
        self._messages.append({"role": "assistant", "content": text})
        step = reply_step(self._messages[-1:])
        taken = decision if decision.action in ("pass", "restart") else None
        event = Replied(
            session.head, (step.digest,), step.said, session.version, taken, view=prompt.view, addition=prompt.addition
        )
        self._copies[session.record(event)] = step


def _raise_if_unreachable(error: AnalystError) -> None:
    if error.cause != "invalid":
        raise error
