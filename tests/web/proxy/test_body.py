import openai
import pytest

from givens.core.text.jsontext import LARGE_JSON


@pytest.mark.parametrize("size", [10, LARGE_JSON], ids=["small", "large"])
async def test_a_message_may_bring_items_up_to_the_limit_and_no_more(start_proxy, upstream, size):
    def content(count):
        return [{"type": "file", "file": {"file_data": "A" * (size // count)}}] * count

    proxy = await start_proxy(max_items=5)
    await proxy.conversation("fits").say(content(5))
    assert upstream.prompt == [{"role": "user", "content": content(5)}]
    with pytest.raises(openai.UnprocessableEntityError, match="limit of 5 items"):
        await proxy.conversation("over").say(content(6))
