"""Clients trim and summarise as they like, before and after a restart. The model misses nothing that they send."""

from tests.support.scenarios import Paced
from tests.support.upstream import turn

POEM = "Roses are red and violets are blue and the sea is deep, take {}."


async def revise(talk, *requests):
    for request in requests:
        await talk.say(request, turn("revision"), POEM.format(len(talk.messages)))


async def poem(talk):
    await talk.say("Write a poem for Ada.", turn("goal", shape="draft"), POEM.format(0))
    await revise(talk, "Shorter.", "Sadder.", "Longer.")


async def test_a_first_exchange_comes_back_when_the_message_that_held_its_words_is_trimmed(talk, upstream):
    await poem(talk)
    await revise(talk, "/restart Funnier.")
    assert talk.messages[0] not in upstream.prompt

    for keeping in (-4, -2):
        talk.messages[2:] = talk.messages[keeping:]
        await revise(talk, "Once more.")
        assert upstream.prompt[:2] == talk.messages[:2]
        assert [message["role"] for message in upstream.prompt] == [message["role"] for message in talk.messages[:-1]]


async def test_what_a_restart_never_saw_goes_out_when_the_client_sends_it_again(talk, upstream):
    await poem(talk)
    opening, talk.messages = talk.messages[:4], talk.messages[4:]
    await revise(talk, "/restart Funnier.")

    talk.messages[:0] = opening
    await revise(talk, "Once more.")
    assert upstream.prompt[:4] == opening


async def test_a_trimmed_request_for_a_change_is_not_given_again_as_an_order(talk, seen):
    await poem(talk)
    del talk.messages[:4]
    await revise(talk, "/restart Funnier.")

    assert "already carried out:\nShorter.\n\nThis also holds, though it is not shown above:\nWrite a poem" in seen()


async def test_a_count_does_not_restart_a_draft_that_the_client_keeps_short(start_proxy, upstream):
    talk = Paced(await start_proxy(shape=None, policy={"triggers": {"turns": 4}}), "chat", None, {}, {})
    await poem(talk)
    del talk.messages[:4]

    assert (await talk.say("Funnier.", turn("revision"))).decision == ("pass", "none")
    assert upstream.prompt == talk.messages[:-1]


async def test_roles_alternate_after_a_summary_when_the_window_is_full(start_proxy, upstream):
    talk = Paced(await start_proxy(shape=None, context_window=1000), "chat", None, {}, {})
    await talk.say("Tell me about owls.", turn("goal"), "They hoot.")
    await talk.say("And bats?", turn("condition"), "Bats fly at night. " * 60)
    await talk.say("Now, trains.", turn("goal", goal="new"), "Trains run on rails. " * 60)
    talk.messages[:3] = [{"role": "user", "content": "Summary: we spoke of animals."}]

    assert (await talk.say("How fast?", turn("condition"))).decision == ("restart", "tokens")
    assert [message["role"] for message in upstream.prompt] == [message["role"] for message in talk.messages[:-1]]
