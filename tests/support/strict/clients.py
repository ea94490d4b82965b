"""Clients that send back all that a provider gave them, as a strict provider needs them to."""

from tests.support.speakers import ChatSpeaker


class EchoingChatSpeaker(ChatSpeaker):
    async def exchange(self):
        text = await super().exchange()
        said, kept = self.last.choices[0].message, self.history[-1]
        kept |= {name: value for name, value in said.model_extra.items() if value is not None}
        for call, copy in zip(said.tool_calls or (), kept.get("tool_calls", ()), strict=True):
            copy |= {name: value for name, value in call.model_extra.items() if name != "index"}
        return text
