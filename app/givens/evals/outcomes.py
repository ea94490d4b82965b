"""A saved conversation with a verdict on each reply."""

from dataclasses import dataclass
from itertools import accumulate

from givens.evals.log import Conversation, Turn
from givens.evals.scoring import Verdict, judge


@dataclass(frozen=True)
class Outcome:
    conversation: Conversation
    verdicts: tuple[Verdict, ...]

    @property
    def scored(self) -> bool:
        return not self.conversation.error and Verdict.UNSCORED not in self.verdicts

    @property
    def right(self) -> bool:
        return self.verdicts[-1] is Verdict.RIGHT

    @property
    def result(self) -> str:
        return "failed" if self.conversation.error else self.verdicts[-1]

    @property
    def generated(self) -> list[Turn]:
        return [turn for turn in self.conversation.turns if not turn.recorded]

    @property
    def early(self) -> list[int]:
        """The turns that were answered while a fact was still to come."""
        conversation = self.conversation
        if conversation.setting.single_turn:
            return []
        if conversation.setting.interactive:
            given = accumulate(len(turn.shards) for turn in conversation.turns)
            return [index for index, count in enumerate(given) if count < len(conversation.task.shards)]
        pairs = zip(conversation.script.turns, conversation.turns, strict=False)
        return [index for index, (said, _) in enumerate(pairs) if said.facts_to_come]


def score(conversation: Conversation, *, run_code: bool = False) -> Outcome:
    verdicts = []
    for turn in conversation.turns:
        verdict = judge(conversation.task, turn.reply, cut=turn.cut, run_code=run_code)
        # The proxy's own replies quote the user's numbers, and must not be right by luck.
        if not turn.from_model and verdict is not Verdict.UNSCORED:
            verdict = Verdict.NO_ATTEMPT
        verdicts.append(verdict)
    return Outcome(conversation, tuple(verdicts))
