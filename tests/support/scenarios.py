from functools import partial

import pytest

from tests.support.upstream import id_in


class ReplyReadings(dict):
    """The analyst's reading of each reply, by the reply's text: a form, or a function of `id_of` that makes one.

    Replies are read in the background, so a queue would not do.
    """

    def __bool__(self):
        return True

    def popleft(self):
        return self._read

    def _read(self, shown):
        form = self.get(shown["reply"], {})
        return form(partial(id_in, shown)) if callable(form) else form


@pytest.fixture
def readings(upstream):
    upstream.reply_readings = ReplyReadings()
    return upstream.reply_readings


@pytest.fixture
def chat(proxy):
    return proxy.conversation()


@pytest.fixture
def seen(upstream):
    """The prompt that the answering model saw last, as one text."""
    return lambda: "\n".join(f"[{message['role']}] {message['content']}" for message in upstream.prompt)
