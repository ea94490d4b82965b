"""Play the planned conversations, with Givens or with no proxy, and save each as it ends."""

import time
import zlib
from collections.abc import Sequence
from functools import partial

from rich.console import Console

from givens.core.chat.messages import Message, text_of
from givens.core.text.jsontext import dumps, loads
from givens.evals.calls import CachedUpstream
from givens.evals.harness import WAIT_SECONDS, Harness, work
from givens.evals.interactive import Utterance, next_utterance
from givens.evals.log import Conversation, Log, Turn
from givens.evals.settings import Setting, user_messages
from givens.library.client import AsyncGivens
from givens.service.errors import RefusedError

# With this many failures and no success, the address, the key or the model's name is wrong.
_HOPELESS = 10


async def simulate(
    planned: Sequence[Conversation], harness: Harness, log: Log, concurrency: int, console: Console
) -> None:
    failed: list[bool] = []

    async def play(conversation: Conversation) -> None:
        if len(failed) >= _HOPELESS and all(failed):
            return
        async with harness.givens(conversation.setting.policy_changes) as givens:
            await _play(conversation, givens, harness.calls)
        log.write(conversation)
        failed.append(bool(conversation.error))

    await work("Playing", [partial(play, new.model_copy(deep=True)) for new in planned], concurrency, console)
    if len(failed) < len(planned):
        console.print(f"Stopped, because the first {len(failed)} conversations all failed.")


async def _play(conversation: Conversation, givens: AsyncGivens, calls: CachedUpstream) -> None:
    task, script, setting, turns = conversation.task, conversation.script, conversation.setting, conversation.turns
    scripted, session = user_messages(setting, task, script), givens.session(script.session_id)
    user = iter(partial(next_utterance, task, script, turns), None) if setting.interactive else map(Utterance, scripted)
    recorded, messages = script.recorded[: len(scripted) - 1], [{"role": "system", "content": conversation.system}]
    try:
        for index, said in enumerate(user):
            messages.append({"role": "user", "content": said.text})
            if index < len(recorded):
                turn = Turn(user=said.text, reply=recorded[index], recorded=True)
            else:
                turn = await _ask(conversation, messages, givens, calls)
            turns.append(turn.model_copy(update={"shards": said.shards, "matched": said.matched}))
            if setting is not Setting.USER_ONLY:
                messages.append({"role": "assistant", "content": turn.reply})
        if setting.proxied:
            conversation.ledger = loads(dumps((await session.ledger()).model_dump()))
            conversation.decisions = loads(dumps({"turns": [turn.model_dump() for turn in await session.turns()]}))
    except RefusedError as error:
        conversation.error = calls.complaint(session.id) or str(error)
    conversation.calls += calls.take(session.id)


async def _ask(conversation: Conversation, messages: list[Message], givens: AsyncGivens, calls: CachedUpstream) -> Turn:
    conditions, script, proxied = conversation.conditions, conversation.script, conversation.setting.proxied
    # Without a seed, every order of `full` would be one cached call, with no spread at all.
    seed = {"seed": zlib.crc32(f"{conditions.seed}/{script.order}".encode()) >> 1} if conditions.temperature else {}
    started = time.monotonic()
    completion = await givens.complete(
        model=conditions.model,
        messages=messages,
        session=script.session_id,
        mode="enforce" if proxied else "off",
        temperature=conditions.temperature,
        max_tokens=conditions.max_tokens,
        extra_body=seed,
    )
    made, marks, choice = calls.take(script.session_id), completion.givens, completion.choices[0]
    # A call from the cache counts for what it first took, or a setting would look fast for being run second.
    seconds = time.monotonic() - started + sum(call.seconds - call.waited for call in made if call.cached)
    # A person reads the reply for longer than the analyst does.
    await givens.settle(WAIT_SECONDS)
    conversation.calls += made + calls.take(script.session_id)
    return Turn(
        user=messages[-1]["content"],
        reply=text_of({"content": choice.message.content}),
        cut=choice.finish_reason == "length",
        seconds=max(0, seconds),
        action=marks.action if proxied else None,
        reason=marks.reason if proxied else None,
        degraded=", ".join(marks.degraded) or None,
    )
