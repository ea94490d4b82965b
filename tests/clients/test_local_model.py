"""Clients of the other two formats on a real server that speaks only Chat Completions."""

import pytest

from tests.support.speakers import MessagesSpeaker, ResponsesSpeaker


@pytest.mark.real_model
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
async def test_both_formats_get_the_words_that_chat_completions_gets(start_proxy, small_model_url, stream):
    proxy = await start_proxy(upstream=small_model_url, mode="off")
    asked = {"model": "local", "temperature": 0}
    messages = [{"role": "user", "content": "Name three colours."}]
    # A prompt that is read and one that is cached round differently.
    await proxy.client.chat.completions.create(messages=messages, max_tokens=3, **asked)
    chat = await proxy.client.chat.completions.create(messages=messages, max_tokens=3, **asked)
    expected = chat.choices[0].message.content
    assert expected
    endings = {"length": ("incomplete", "max_tokens"), "stop": ("completed", "end_turn")}
    status, stop_reason = endings[chat.choices[0].finish_reason]

    openai, anthropic = ResponsesSpeaker(proxy).client, MessagesSpeaker(proxy).client
    response = await openai.responses.create(input=messages, max_output_tokens=3, stream=stream, **asked)
    response = [event async for event in response][-1].response if stream else response
    assert (response.output_text, response.status) == (expected, status)
    assert response.usage.output_tokens == chat.usage.completion_tokens

    options = {"model": "local", "messages": messages, "max_tokens": 3, "extra_body": asked}
    if stream:
        async with anthropic.messages.stream(**options) as events:
            message = await events.get_final_message()
    else:
        message = await anthropic.messages.create(**options)
    assert (message.content[0].text, message.stop_reason) == (expected, stop_reason)
    assert message.usage.input_tokens == chat.usage.prompt_tokens
