"""However a team has logged a conversation, it plays as the same requests."""

import gzip
import json

import pytest

from givens.core.chat.messages import calls_of, text_of
from givens.evals.replay.loading import Selection, load_conversations
from tests.evals.replay.support import assistant, user

SAID = [user("One"), assistant("1"), user("Two"), assistant("2"), user("Three"), assistant("3")]
PLAYED = [(["One"], "1"), (["One", "1", "Two"], "2"), (["One", "1", "Two", "2", "Three"], "3")]
REQUESTS = [(SAID[:end], SAID[end]) for end in (1, 3, 5)]


def item(message):
    kind = "input_text" if message["role"] == "user" else "output_text"
    return {"type": "message", "role": message["role"], "content": [{"type": kind, "text": message["content"]}]}


def node(message, parent):
    content = {"content_type": "text", "parts": [message["content"]]}
    return {"parent": parent, "children": [], "message": {"author": {"role": message["role"]}, "content": content}}


def completion(reply):
    return {"choices": [{"message": reply}]}


WHO = ["human", "gpt"] * 3
TREE = {str(at): node(message, str(at - 1)) for at, message in enumerate(SAID)}
SHAPES = {
    "one row a request": [{"messages": asked, "response": completion(reply)} for asked, reply in REQUESTS],
    "the newest first": [{"messages": asked, "response": completion(reply)} for asked, reply in REQUESTS[::-1]],
    "only the last has a reply": [{"messages": SAID[:end]} for end in (1, 3, 6)],
    "JSON as text": [{"messages": json.dumps(SAID)}],
    "Responses": [{"input": list(map(item, asked)), "response": {"output": [item(r)]}} for asked, r in REQUESTS],
    "input_text in messages": [{"messages": list(map(item, SAID))}],
    "Messages": [
        {"request": {"messages": asked}, "response": {"type": "message"} | assistant([{"type": "text", "text": text}])}
        for (asked, _), text in zip(REQUESTS, "123", strict=True)
    ],
    "LiteLLM's spend logs": [
        {"call_type": "acompletion", "messages": {}, "proxy_server_request": {"messages": a}, "response": completion(r)}
        for a, r in REQUESTS
    ],
    "Langfuse": [
        {"trace_id": "t", "type": "GENERATION", "input": json.dumps(asked), "output": json.dumps(reply)}
        for asked, reply in REQUESTS
    ],
    "a page of Langfuse's": [
        {"data": [{"traceId": "t", "input": {"messages": asked}, "output": r["content"]} for asked, r in REQUESTS]}
    ],
    "ShareGPT": [{"conversations": [{"from": who, "value": m["content"]} for who, m in zip(WHO, SAID, strict=True)]}],
    "ChatGPT": [{"current_node": "5", "mapping": TREE | {"abandoned": node(assistant("Other"), "2")}}],
}


@pytest.fixture
def load(tmp_path):
    def read(rows):
        (path := tmp_path / "log.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
        return load_conversations([path], Selection())

    return read


def played(conversation):
    return [(list(map(text_of, one.chat.messages)), text_of(one.reply)) for one in conversation.requests]


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_three_turns(load, shape):
    conversations, skipped = load(SHAPES[shape])
    assert (list(map(played, conversations)), skipped) == ([PLAYED], 0)


def test_two_people_with_the_same_words_stay_two_conversations(load):
    assert list(map(played, load(SHAPES["one row a request"] * 2)[0])) == [PLAYED, PLAYED]


def test_an_edited_turn_and_a_trimmed_history_go_on_in_their_conversation(load):
    rows = [*REQUESTS[:2], ([*SAID[:2], user("Edited")], assistant("E")), (SAID[2:5], SAID[5])]
    [conversation], _ = load([{"session_id": "s", "messages": asked, "response": reply} for asked, reply in rows])
    assert [asked[-1] for asked, _ in played(conversation)] == ["One", "Two", "Edited", "Three"]


def test_anthropics_system_prompt_and_tool_blocks_are_read(load):
    use = {"type": "tool_use", "id": "t", "name": "weather", "input": {"city": "Lyon"}}
    said = [user("Weather?"), assistant([use]), user([{"type": "tool_result", "tool_use_id": "t", "content": "Rain"}])]
    [conversation], _ = load(
        [{"system": "Be brief.", "tools": [{"name": "weather", "input_schema": {}}], "messages": said}]
    )
    first, second = conversation.requests
    assert [message["role"] for message in second.chat.messages] == ["system", "user", "assistant", "tool"]
    assert calls_of(first.reply)[0]["function"]["name"] == first.chat.tools[0]["function"]["name"] == "weather"


def test_rows_with_nothing_to_play_are_skipped_and_counted(load):
    idle = [
        {"messages": [assistant("Hello!")]},
        {"messages": []},
        {"call_type": "aembedding", "messages": [user("A passage.")]},
        {"call_type": "acompletion", "status": "failure", "messages": SAID[:1]},
        {"traceId": "t", "type": "SPAN", "input": {"query": "x"}},
    ]
    conversations, skipped = load([*idle, {"messages": SAID}])
    assert (list(map(played, conversations)), skipped) == ([PLAYED], 5)


def test_a_reply_that_the_app_changed_does_not_split_a_named_session(load):
    rows = [{"trace_id": "t", "messages": asked, "response": f"**{reply['content']}**"} for asked, reply in REQUESTS]
    assert [len(conversation.requests) for conversation in load(rows)[0]] == [3]
