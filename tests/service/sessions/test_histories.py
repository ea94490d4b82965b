import random
from copy import deepcopy

from givens.core.chat.history import read_history
from givens.core.chat.messages import tokens_in
from givens.core.gate.policy import Policy
from givens.service.ports import Caller
from givens.service.sessions.histories import Histories
from givens.service.turn.plan import Chat, TurnRequest

POLICY = Policy(context=(("<doc>", "</doc>"),))


async def test_a_history_is_read_alike_whatever_came_before_it():
    chance, histories, reused = random.Random(1), Histories(), 0
    messages, last = [], None
    for _ in range(400):
        messages = deepcopy(messages[-40:] if len(messages) > 80 else messages)
        if messages and chance.random() < 0.1:
            chance.choice(messages)["content"] += "!"
        roles = ["assistant", "user"] if chance.random() < 0.6 else [chance.choice(["assistant", "tool", "system"])]
        messages += [{"role": role, "content": chance.choice(["Yes", "<doc>a</doc>No", "<doc>b"])} for role in roles]

        sent = deepcopy(messages)
        history = await histories.read(TurnRequest(Chat("model", messages), Caller(), "chat", policy=POLICY))
        assert (messages, history) == (sent, read_history(sent, POLICY.context))
        assert history.tokens == tokens_in(messages)
        reused += bool(last and last.steps and history.steps[0] is last.steps[0])
        last = history
    assert reused > 100
