"""Clients that send back all that a provider gave them, as a strict provider needs them to, and what they can send."""

from base64 import b64encode

from tests.support.speakers import ChatSpeaker
from tests.support.upstream import CHAT

MARK = "cache_control"


class EchoingChatSpeaker(ChatSpeaker):
    async def exchange(self):
        text = await super().exchange()
        said, kept = self.last.choices[0].message, self.history[-1]
        kept |= {name: value for name, value in said.model_extra.items() if value is not None}
        for call, copy in zip(said.tool_calls or (), kept.get("tool_calls", ()), strict=True):
            copy |= {name: value for name, value in call.model_extra.items() if name != "index"}
        return text


def text_for(user, text):
    return {"type": "input_text" if user.path == "responses" else "text", "text": text}


def image_data(number):
    return b64encode(b"image %03d" % number).decode()


def image_for(user, number):
    url = f"data:image/png;base64,{image_data(number)}"
    if user.path == "messages":
        return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": image_data(number)}}
    return (
        {"type": "image_url", "image_url": {"url": url}}
        if user.path == CHAT
        else {"type": "input_image", "image_url": url}
    )


async def say(user, content, extras, rule):
    """With those of `extras` that the user's format has: a name, `rule` as a system message, an effort, cache marks."""
    said = {"role": "user", "content": content}
    if "name" in extras and user.path == CHAT:
        said["name"] = "ana"
    if "effort" in extras and user.path == "messages" and user.history:
        user.history.append({"role": "system", "content": [], "output_config": {"effort": "low"}})
    user.history.append(said)
    if "marks" in extras and user.path == "messages":
        said["content"] = [text_for(user, content)] if isinstance(content, str) else content
        _move_marks(user.history)
    if "system" in extras:
        user.history.append({"role": "developer" if user.path == "responses" else "system", "content": rule})
    return await user.send()


def _move_marks(history):
    """To the last four messages of the user's that have blocks, the older two with the longer life."""
    ends = [said["content"][-1] for said in history if said["role"] == "user" and isinstance(said["content"], list)]
    for age, block in enumerate(reversed(ends)):
        block.pop(MARK, None)
        if age < 4:
            block[MARK] = {"type": "ephemeral", "ttl": "1h" if age > 1 else "5m"}
