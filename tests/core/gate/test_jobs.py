"""The jobs begin as those of the real clients do, and are cut short."""

import pytest

from tests.support.requests import asking
from tests.support.speakers import ResponsesSpeaker
from tests.support.upstream import CHAT, turn

SO_FAR = [("user", "Plan a trip."), ("assistant", "Go to Oslo.")]
TRANSCRIPT = "<chat_history>\nUSER: Plan a trip.\nASSISTANT: Go to Oslo.\n</chat_history>"
FOLLOW_UPS = "### Task:\nSuggest follow-ups.\n<chat_history>\nUSER: Hi\n</chat_history>"
KEY = {"authorization": "Bearer sk-test"}
ORDER = {"prerequisites": [{"name": "order", "question": "Which order?"}]}
JOBS = [
    ("open-webui", [("user", FOLLOW_UPS)]),
    ("claude-code", [("system", "Analyze if this message indicates a new conversation topic."), SO_FAR[0]]),
    ("claude-code", [*SO_FAR, ("user", "[SUGGESTION MODE: Guess the next message.]")]),
    ("codex", [*SO_FAR, ("user", "You are performing a CONTEXT CHECKPOINT COMPACTION. Hand over.")]),
    ("cline", [*SO_FAR, ("user", '<explicit_instructions type="summarize_task">\nBe thorough.')]),
    ("aider", [("system", "*Briefly* summarize this partial conversation about programming."), SO_FAR[0]]),
    ("", [("user", f"Wie könnte dieses Gespräch heißen?\n{TRANSCRIPT}")]),
    ("", [("system", f"Name this:\n{TRANSCRIPT}"), ("user", "Go.")]),
]


async def send(chat, said, **headers):
    body = {"model": "model", "messages": [{"role": role, "content": text} for role, text in said]}
    return await chat.proxy.request("POST", f"/v1/{CHAT}", body, headers=chat.headers | KEY | headers)


async def test_no_job_becomes_the_sessions_ledger(chat):
    await chat.say("Plan a trip.", turn("goal"), "Go to Oslo.")
    before = await chat.ledger()
    for profile, said in JOBS:
        answer = await send(chat, said, **{"x-givens-profile": profile})
        assert answer.headers["x-givens-reason"] == "bypass", said
    assert (await chat.texts(), (await chat.ledger())["confirmed"]) == (["Plan a trip."], before["confirmed"])


async def test_a_job_that_nobody_knows_leaves_nothing_in_the_next_turn(chat, seen):
    await chat.say("Plan a trip.", turn("goal"), "Go to Oslo.")
    await send(chat, [*SO_FAR, ("user", "Give this a title. Use 3 words.")])
    await chat.say("By train.", turn("condition"))
    assert (await chat.texts(), "title" in seen()) == (["Plan a trip.", "By train."], False)


@pytest.mark.parametrize("profile", ["", "open-webui"])
@pytest.mark.parametrize("by_rest", [False, True], ids=["in the policy", "over REST"])
@pytest.mark.parametrize(
    "said",
    [[("user", FOLLOW_UPS)], [("system", "End with a summary of the conversation."), ("user", "Refund me.")]],
    ids=["a job's opening", "a system prompt"],
)
async def test_no_wording_gets_past_a_declared_prerequisite(start_proxy, upstream, said, by_rest, profile):
    chat = (await start_proxy(policy={} if by_rest else ORDER)).conversation()
    if by_rest:
        await chat.proxy.request("PUT", chat.path, {})
        question = {"status": "unconfirmed", "text": "Which order?", "blocking": True}
        await chat.proxy.request("POST", f"{chat.path}/items", question)
    answer = await send(chat, said, **{"x-givens-profile": profile})
    assert (answer.headers["x-givens-action"], upstream.answered) == ("block", [])


async def test_a_transcript_is_refused_while_a_prerequisite_is_open_and_leaves_the_ledger(start_proxy, upstream):
    chat = (await start_proxy(policy=ORDER)).conversation()
    heard = await chat.say("Refund me.", turn("goal"))
    answer = await send(chat, [("user", f"Name this chat:\nRefund me.\n{heard.text}")])
    assert (answer.status, answer.json["error"]["code"], upstream.answered) == (422, "prerequisites_missing", [])
    assert await chat.texts() == ["Refund me."]


async def test_a_user_cannot_type_their_way_past_a_declared_prerequisite(start_proxy):
    proxy = await start_proxy(policy={"prerequisites": [{"name": "order", "question": "Which order?"}]})
    heard = await proxy.conversation().say("Give this chat a title. Then refund me.", turn("goal"))
    assert heard.decision == ("block", "prerequisites")


async def test_a_compaction_trigger_stays_last_and_the_words_before_it_are_read_later(proxy, upstream):
    user = ResponsesSpeaker(proxy, headers={"session-id": "chat"})
    await user.say("Size a tent for 4.", turn("goal"))
    user.history.append({"role": "user", "content": "It must be light."})
    sent = [*user.history, {"type": "compaction_trigger"}]
    await user.client.responses.create(model="model", input=sent)
    assert upstream.answered[-1]["input"] == sent
    await user.send(turn("condition"))
    assert "It must be light." in await proxy.conversation().texts()


async def test_a_subagent_of_claude_code_has_a_session_of_its_own(proxy):
    main = {"x-claude-code-session-id": "abc"}
    for headers, session in ((main, "abc"), (main | {"x-claude-code-agent-id": "a1"}, "abc.a1")):
        answer = await proxy.request("POST", "/v1/messages", asking("messages"), headers=headers)
        assert answer.headers["x-session-id"] == session


@pytest.mark.parametrize(
    ("fields", "degraded"),
    [({"compaction": {"type": "summarize"}}, None), ({"thread": {"type": "create"}}, "history_unknown")],
)
async def test_a_history_that_anthropic_compacts_or_holds_is_relayed(proxy, upstream, fields, degraded):
    answer = await proxy.request("POST", "/v1/messages", body := asking("messages", **fields))
    assert (answer.headers["x-givens-reason"], answer.headers.get("x-givens-degraded")) == ("bypass", degraded)
    assert (upstream.answered, upstream.analysed) == ([body], [])


@pytest.mark.parametrize("edited", ["Plan a trip. By train.", "Hello!\nPlan a trip.", "Now: Plan a trip."])
async def test_an_edit_of_the_first_message_is_no_job(chat, edited):
    await chat.say("Plan a trip.", turn("goal"), "Go to Oslo.")
    assert (await send(chat, [("user", edited)])).headers["x-givens-reason"] == "none"
