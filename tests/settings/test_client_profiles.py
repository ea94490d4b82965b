"""With its built-in profile, what a client wrote itself is never the user's words, and still reaches the model."""

import json

import pytest

from givens.settings import SettingsError, load_settings
from tests.support.operations import until
from tests.support.upstream import turn

EDITOR = "<environment_details>\n# Open tabs\nAPP shop.py\n</environment_details>"
FIRST, SECOND = "Use port 80.", "Also log each request."

# The user's messages, each as its parts.
CLIENTS = {
    "claude-code": [
        ["<system-reminder>\nAPP: never edit vendor/.\n</system-reminder>", FIRST],
        ["<bash-input>ls APP</bash-input>", "<bash-stdout>APP.py</bash-stdout><bash-stderr></bash-stderr>", SECOND],
    ],
    "codex": [
        [
            "# AGENTS.md instructions for /srv/APP\n\n<INSTRUCTIONS>\nAPP: never edit vendor/.\n</INSTRUCTIONS>",
            "<environment_context>\n<cwd>/srv/APP</cwd>\n</environment_context>",
            FIRST,
        ],
        ["<turn_aborted>\nAPP was stopped.\n</turn_aborted>", SECOND],
    ],
    "cline": [
        [f"<task>\n{FIRST}\n</task>", EDITOR],
        ["[read_file for 'shop.py'] Result:", "<feedback>\nAPP: use port 81.\n</feedback>", EDITOR],
        ["[ERROR] You did not use a tool in your previous response! APP", EDITOR],
        ["[attempt_completion] Result:", f"APP has feedback.\n<feedback>\n{SECOND}\n</feedback>", EDITOR],
    ],
    "aider": [
        [f"{FIRST}\n\n# *SEARCH/REPLACE block* Rules:\n\nAPP wants this format."],
        ["I ran this command:\n\npytest\n\nAnd got this output:\n\nAPP failed. Use port 81.\n"],
        [f"{SECOND}\n\n# *SEARCH/REPLACE block* Rules:\n\nAPP wants this format."],
    ],
    "open-webui": [
        [FIRST],
        [
            "### Task:\nRespond to the user query using the provided context, as APP says.\n\n"
            f'<context>\n<source id="1">APP uses port 81.</source>\n</context>\n{SECOND}'
        ],
    ],
}


@pytest.mark.parametrize("profile", CLIENTS)
async def test_only_what_the_user_typed_is_confirmed(start_proxy, upstream, profile):
    proxy = await start_proxy(shape=None)
    chat = proxy.conversation(headers={"X-Givens-Profile": profile})
    upstream.turn_readings.extend([turn("goal"), turn("condition")])
    done = "<attempt_completion><result>Done.</result></attempt_completion>"
    upstream.replies.extend(["<read_file><path>shop.py</path></read_file>", "Hm.", done, done] * (profile == "cline"))
    for parts in CLIENTS[profile]:
        assert (await chat.say([{"type": "text", "text": part} for part in parts])).decision[0] == "pass"
        assert upstream.prompt == chat.messages[:-1]

    async def is_read():
        return await chat.texts() == [FIRST, SECOND]

    await until(is_read)


@pytest.mark.parametrize("profile", ["claude-code", "codex", "cline", "aider"])
async def test_an_agent_is_never_answered_with_a_question_in_prose(start_proxy, profile):
    chat = (await start_proxy(shape=None, default_profile=profile)).conversation()
    assert (await chat.say("Add a listener.", turn("goal", missing=["On which port?"]))).decision[0] == "pass"


def staged(asked, replied="Ok."):
    return [{"role": "user", "content": asked}, {"role": "assistant", "content": replied}]


async def test_aiders_own_exchanges_move_about_in_one_session_and_outlast_a_restart(start_proxy, upstream):
    proxy = await start_proxy(shape=None, default_profile="aider")
    chat, done = proxy.conversation(None), staged("Change get_factorial() to use math.factorial", "Like this.")
    for version, text in enumerate([FIRST, SECOND, "/restart"]):
        files = staged(f"I have *added these files to the chat* so you can edit them.\n\nVersion {version}")
        chat.messages = [*done, *files]
        heard = await chat.say(text, turn("condition" if version else "goal"))
        done += [*chat.messages[-2:], *staged(f"I committed the changes with git hash {version}")]

    assert heard.decision == ("restart", "requested")
    assert len((await proxy.get("/api/sessions"))["sessions"]) == 1
    assert await chat.texts() == [FIRST, SECOND]
    assert upstream.prompt[upstream.prompt.index(files[0]) + 1] == files[1]
    assert "Version 1" not in json.dumps(upstream.prompt)
    assert "system" not in {message["role"] for message in upstream.prompt}


async def test_aiders_request_for_a_commit_message_is_no_turn(start_proxy, upstream):
    proxy = await start_proxy(default_profile="aider")
    system = "You are an expert software engineer that generates concise, one-line Git commit messages from diffs."
    assert (await proxy.conversation(None, system).say("+PORT = 80")).decision == ("pass", "bypass")
    assert (upstream.analysed, (await proxy.get("/api/sessions"))["sessions"]) == ([], [])


def test_a_built_in_profile_inherits_from_the_policy_and_gives_way_to_a_configured_one():
    policy = {"prerequisites": [{"name": "ticket", "question": "Which ticket?"}], "context": [["<a>", "</a>"]]}
    settings = load_settings(policy=policy, profiles={"cline": {"gate": "strict"}})
    codex = settings.all_profiles["codex"]
    assert (codex.prerequisites, codex.context[-1]) == (settings.policy.prerequisites, ("<a>", "</a>"))
    assert settings.all_profiles["cline"] == settings.profiles["cline"]


def test_an_unknown_default_profile_is_refused_with_the_names_that_there_are():
    with pytest.raises(SettingsError, match="aider, claude-code, cline, codex, open-webui"):
        load_settings(default_profile="cursor")
