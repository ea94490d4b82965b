"""What the replays share: the real pipeline, with a scripted analyst and no model behind it."""

from pathlib import Path
from tempfile import TemporaryDirectory

from givens.core.gate.policy import Policy
from givens.evals.harness import open_harness
from givens.evals.replay.conversations import Conversation
from givens.evals.replay.playing import Played, play_back
from givens.service.ports import Analyst
from givens.settings import Settings


async def play_with(analyst: Analyst, conversation: Conversation, policy: Policy | None = None) -> Played:
    with TemporaryDirectory() as cache:
        async with open_harness(Settings(policy=policy or Policy()), Path(cache), 0, analyst) as harness:
            return await play_back(conversation, harness)
