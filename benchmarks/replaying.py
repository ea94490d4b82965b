"""What the replays share: the real pipeline in memory, with a scripted analyst and no model behind it."""

from collections.abc import Sequence
from typing import Any

from givens.core.chat.messages import Message
from givens.core.gate.policy import Policy
from givens.evals.playback import Pipeline
from givens.evals.replay.conversations import Conversation
from givens.evals.replay.playing import Played, Player
from givens.evals.wiring import memory_pipeline
from givens.logs import configure_logging
from givens.service.ports import Analyst, Call

configure_logging("error")


class _NoModel:
    async def answer(self, messages: Sequence[Message], options: dict[str, Any], call: Call) -> str:
        raise AssertionError("A replay has its replies already.")


def pipeline_with(analyst: Analyst) -> Pipeline:
    return memory_pipeline(analyst, _NoModel())


async def play_with(analyst: Analyst, conversation: Conversation, policy: Policy | None = None) -> Played:
    return await Player(lambda: pipeline_with(analyst), policy or Policy()).play(conversation, "replay")
