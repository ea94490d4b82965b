import json

import pytest

from givens.evals.errors import EvalError
from givens.evals.replay.conversations import Labels
from givens.evals.replay.loading import Selection, load_conversations
from tests.evals.replay.support import ATTEMPT, assistant, jars, user
from tests.support.upstream import calling

LINES = "".join(json.dumps(jars(name), ensure_ascii=False) + "\n" for name in ("Gläser", "jars"))
TABLE = [user("One"), assistant("1"), user("Two"), assistant("2")]


@pytest.fixture
def load(tmp_path):
    def read(content, encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "chats.jsonl").write_bytes(text.encode(encoding))
        return load_conversations([tmp_path / "chats.jsonl"], Selection())[0]

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (LINES.replace("\n", "\r\n\r\n"), "utf-8-sig"),
        (LINES, "utf-16"),
        (json.dumps([jars("Gläser"), jars()], indent=2), "utf-8"),
        (LINES.replace('"user"', '"User"').replace('"messages"', '"Messages"').replace('"role"', '"ROLE"'), "utf-8"),
        (LINES.replace('"assistant"', '"assistant", "tool_calls": null, "refusal": null, "weight": 1'), "utf-8"),
    ],
    ids=["mark and CRLF", "UTF-16", "one list", "letter case", "an SDK's nulls"],
)
def test_a_file_is_read_however_it_was_saved(load, text, encoding):
    assert load(text, encoding) == load(LINES)


def test_each_reply_ends_a_request_and_labels_are_kept_apart(load):
    first, second = load(jars(needs=[1.0]))[0].requests
    assert (first.chat.messages, first.reply) == ([user("How many jars are on 6 shelves?")], assistant(ATTEMPT))
    assert (second.chat.messages[-1], second.labels) == (user("Each shelf holds 7."), Labels("adds", (1,)))


def test_a_greeting_names_parts_and_a_reply_in_two_messages(load):
    picture = user([{"type": "image_url", "image_url": {"url": "data:,"}}], name="ana")
    said = [{"role": "system", "content": "Be brief."}, assistant("Hi!"), picture, assistant("Wait."), calling("look")]
    first, last = load([*said, user("Well?")])[0].requests
    assert first.chat.messages == said[:3]
    assert first.reply == calling("look") | {"content": "Wait."}
    assert last.reply is None


def test_both_versions_of_an_export_give_the_same_requests(load):
    whole = [{"model": "m", "received": TABLE[:end], "reply": TABLE[end]} for end in (1, 3)]
    short = [{"model": "m", "received": [[0, 1], [1, end]], "reply": end} for end in (1, 3)]
    [released] = load({"session": {"id": "s1"}, "turns": whole})
    assert [released] == load({"version": 2, "session": {"id": "s1"}, "messages": TABLE, "turns": short})
    assert (released.name, released.requests) == ("s1", load({"model": "m", "messages": TABLE})[0].requests)


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ('{"messages": [', "not JSON"),
        ("7", "line 4: a row must be an object like"),
        ({"contents": [{"parts": []}]}, "line 4: a row must be an object like"),
        ({"messages": [{"role": "human", "content": "Hi"}]}, r"line 4: `messages\[0\].role` must be one of"),
        ({"messages": [user(None)]}, r"line 4: `messages\[0\].content` must be"),
        ({"messages": [user("Hi", needs=[1])]}, r"line 4: `messages\[0\].needs` names reply 1, which is not"),
        ({"messages": [user("Hi", needs="all")]}, "must be a list of whole numbers"),
        ({"session": {}, "turns": [], "version": 3}, "line 4: only versions 1 and 2"),
        ({"session": {}, "version": 2, "messages": TABLE, "turns": [{"received": [[0, 9]]}]}, "does not point into"),
    ],
)
def test_a_bad_row_is_named_by_its_line(load, row, complaint):
    with pytest.raises(EvalError, match=complaint):
        load(f"{LINES}\n{row if isinstance(row, str) else json.dumps(row)}")


@pytest.mark.parametrize(
    ("selection", "rows"),
    [
        (Selection(every=3), [0, 3, 6]),
        (Selection(every=3, others=True), [1, 2, 4, 5]),
        (Selection(offset=1, every=3), [1, 4]),
        (Selection(offset=2, limit=2), [2, 3]),
    ],
)
def test_rows_are_chosen_by_their_index(selection, rows):
    assert selection.among(7) == rows
