"""The jobs begin as those of the real clients do, and are cut short."""

import pytest

from givens.core.gate.policy import Policy
from givens.formats.openai_chat.request import parse_chat
from givens.web.client_jobs import is_client_job
from tests.support.requests import asking
from tests.support.speakers import ResponsesSpeaker
from tests.support.upstream import CHAT, turn

SO_FAR = [("user", "Plan a trip."), ("assistant", "Go to Oslo.")]
JOBS = {
    "Open WebUI": [("user", "### Task:\nSuggest follow-ups.\n<chat_history>\nUSER: Hi\n</chat_history>")],
    "Claude Code, title": [("user", "Please write a 5-10 word title for the following conversation:\n\nUser: Hi")],
    "Claude Code, session": [("system", "You are coming up with a succinct title for a coding session."), SO_FAR[0]],
    "Claude Code, topic": [("system", "Analyze if this message indicates a new conversation topic."), SO_FAR[0]],
    "Claude Code, compaction": [
        *SO_FAR,
        ("user", "No tools.\n\nYour task is to create a detailed summary of the conversation"),
    ],
    "Claude Code, suggestion": [*SO_FAR, ("user", "[SUGGESTION MODE: Guess the next message.]")],
    "Codex": [*SO_FAR, ("user", "You are performing a CONTEXT CHECKPOINT COMPACTION. Hand over.")],
    "Cline": [*SO_FAR, ("user", '<explicit_instructions type="summarize_task">\nBe thorough.')],
    "aider, summary": [("system", "*Briefly* summarize this partial conversation about programming."), SO_FAR[0]],
    "aider, commit": [("system", "You are an engineer.\nGenerate a commit message for those changes."), ("user", "+a")],
    "aider, newer commit": [
        (
            "system",
            "You are an engineer that generates concise, one-line Git commit messages based on the provided diffs.",
        ),
        ("user", "+a"),
    ],
    "a title in front": [("system", "Be short."), ("user", "Give this chat a name:"), SO_FAR[0]],
    "a title at the end": [*SO_FAR, ("user", "Generate a short title for our conversation.")],
    "a summariser": [("system", "You are an assistant tasked with summarizing conversations."), SO_FAR[0]],
}
TURNS = {
    "a title for a text": [("user", "Write a title for my essay on bees.")],
    "a title for an app": [("user", "Suggest a name for this chat app.")],
    "a talk": [("user", "Give the conference session a bigger room.")],
    "a summary for the user": [*SO_FAR, ("user", "Summarise our conversation.")],
    "an app for summaries": [("system", "You summarise conversations."), *SO_FAR, ("user", "Shorter.")],
    "a job that is quoted": [("user", "Why does it say 'You are performing a CONTEXT CHECKPOINT COMPACTION'?")],
    "an earlier request": [("user", "Give this chat a title."), ("assistant", "Trip"), ("user", "Plan it.")],
    "a support desk": [("system", "You help with orders. Ask for the name of the customer in this chat."), SO_FAR[0]],
    "a rule for later": [("system", "You help with orders. At the end, summarise the conversation."), SO_FAR[0]],
}


def body_of(said):
    return {"model": "model", "messages": [{"role": role, "content": text} for role, text in said]}


@pytest.mark.parametrize("name", JOBS | TURNS)
def test_a_job_is_told_from_a_turn(name):
    assert is_client_job({}, parse_chat(body_of((JOBS | TURNS)[name])), Policy()) == (name in JOBS)


async def test_no_job_becomes_the_sessions_ledger(proxy, upstream):
    chat = proxy.conversation()
    await chat.say("Plan a trip.", turn("goal"), "Go to Oslo.")
    for said in JOBS.values():
        answer = await proxy.request(
            "POST", f"/v1/{CHAT}", body_of(said), headers=chat.headers | {"x-api-key": "sk-test"}
        )
        assert (answer.headers["x-givens-reason"], upstream.answered[-1]) == ("bypass", body_of(said))
    assert await chat.texts() == ["Plan a trip."]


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
