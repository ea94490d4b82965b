"""Play the planned conversations, with Givens or with no proxy, and save each as it ends."""

import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from rich.console import Console

from givens.core.chat.messages import text_of
from givens.core.text.jsontext import dumps, loads
from givens.evals.calls import CachedUpstream
from givens.evals.harness import WAIT_SECONDS, Harness, work
from givens.evals.interactive import next_utterance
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
            await _Player(conversation, givens, harness.calls).play()
        log.write(conversation)
        failed.append(bool(conversation.error))

    await work("Playing", [partial(play, new.model_copy(deep=True)) for new in planned], concurrency, console)
    if len(failed) < len(planned):
        console.print(f"Stopped, because the first {len(failed)} conversations all failed.")


@dataclass(frozen=True)
class _Player:
    conversation: Conversation
    givens: AsyncGivens
    calls: CachedUpstream

    async def play(self) -> None:
        conversation, session = self.conversation, self.givens.session(self.conversation.script.session_id)
        try:
            await (self._interact if conversation.setting.interactive else self._recite)(conversation)
            if conversation.setting.proxied:
                conversation.ledger = loads(dumps((await session.ledger()).model_dump()))
                conversation.decisions = loads(dumps({"turns": [turn.model_dump() for turn in await session.turns()]}))
        except RefusedError as error:
            conversation.error = self.calls.complaint(session.id) or str(error)
        conversation.calls += self.calls.take(session.id)

    async def _interact(self, conversation: Conversation) -> None:
        messages = [{"role": "system", "content": conversation.system}]
        while said := next_utterance(conversation.task, conversation.script, conversation.turns):
            messages.append({"role": "user", "content": said.text})
            turn = await self._ask(conversation, messages)
            conversation.turns.append(turn.model_copy(update={"shards": said.shards, "matched": said.matched}))
            messages.append({"role": "assistant", "content": turn.reply})

    async def _recite(self, conversation: Conversation) -> None:
        said = user_messages(conversation.setting, conversation.task, conversation.script)
        recorded = conversation.script.recorded[: len(said) - 1]
        messages = [{"role": "system", "content": conversation.system}]
        for index, text in enumerate(said):
            messages.append({"role": "user", "content": text})
            if index < len(recorded):
                turn = Turn(user=text, reply=recorded[index], recorded=True)
            else:
                turn = await self._ask(conversation, messages)
            conversation.turns.append(turn)
            if conversation.setting is not Setting.USER_ONLY:
                messages.append({"role": "assistant", "content": turn.reply})

    async def _ask(self, conversation: Conversation, messages: list[dict[str, str]]) -> Turn:
        conditions, script, proxied = conversation.conditions, conversation.script, conversation.setting.proxied
        # Without a seed, every order of `full` would be one cached call, with no spread at all.
        seed = {"seed": zlib.crc32(f"{conditions.seed}/{script.order}".encode()) >> 1} if conditions.temperature else {}
        started = time.monotonic()
        completion = await self.givens.complete(
            model=conditions.model,
            messages=messages,
            session=script.session_id,
            mode="enforce" if proxied else "off",
            temperature=conditions.temperature,
            max_tokens=conditions.max_tokens,
            extra_body=seed,
        )
        calls, marks, choice = self.calls.take(script.session_id), completion.givens, completion.choices[0]
        # A call from the cache counts for what it first took, or a setting would look fast for being run second.
        seconds = time.monotonic() - started + sum(call.seconds - call.waited for call in calls if call.cached)
        # A person reads the reply for longer than the analyst does.
        await self.givens.settle(WAIT_SECONDS)
        conversation.calls += calls + self.calls.take(script.session_id)
        return Turn(
            user=messages[-1]["content"],
            reply=text_of({"content": choice.message.content}),
            cut=choice.finish_reason == "length",
            seconds=max(0, seconds),
            action=marks.action if proxied else None,
            reason=marks.reason if proxied else None,
            degraded=", ".join(marks.degraded) or None,
        )
