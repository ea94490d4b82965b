import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from givens.core.text.segments import MAX_SEGMENTS, cut, take_context

DOC = [("<doc>", "</doc>")]
PASTES = {
    "log": "\n".join(f"2026-03-01 10:00:{n % 60:02} ERROR pool: no connection. Retrying." for n in range(3000)),
    "syslog": "Mar  1 10:00:01 web sshd[7]: Accepted\nMar  1 10:00:02 web cron: run\nMar  1 10:00:03 web cron: done",
    "unknown log": "\n".join(f"worker-{n} could not reach the queue" for n in range(30)),
    "python": 'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n    main()\nKeyError: 4',
    "java": "java.lang.IllegalStateException: closed\n\tat a.B.run(B.java:4)\n\tat a.C.main(C.java:9)\n\t... 3 more",
    "csv": 'id,name,note\n1,Ann,"said ""hi"""\n2,Bo,"""no"" twice"\n3,Cy,fine',
    "two columns": "city,people\nOslo,709\nBergen,291",
    "tsv": "city\tpeople\nOslo\t709\nBergen\t291",
    "markdown": "| city | people |\n|---|---|\n| Oslo | 709 |",
    "json": '{\n  "a": 1,\n  "b": [2]\n}',
    "code": 'def f(x):\n    """Twice. Or so."""\n    return 2 * x',
    "fence": "~~~sh\nls. Then go.\n~~~",
}


def pieces(text, delimiters=()):
    return [(segment.text, segment.fenced) for segment in cut(text, delimiters)]


@pytest.mark.parametrize(
    "sentences",
    [
        ["I am 25.", "I live in Oslo."],
        ["25.", "I live in Oslo."],
        ["love it.", "oh and my sister eats no meat"],
        ["Ask Dr. Smith, e.g. about main.py.", "It costs 3.50."],
        ["1. Buy milk.", "2. Sell it."],
        ["저는 25살입니다.", "서울에 살아요."],
        ["So cute~~~ thanks!", "Now make it shorter~~~"],
        ['The row is 1,"say ""hi""",2 in my file.', "How do I parse it?"],
        ["What does ``` mean?", "Be brief."],
        ["A '.|' lasts one beat.", "Is x!=y true?", "Match \\.[a-z]+ only."],
        ["Split on '.' and on '?' too.", 'He said "stop."', "Then he left."],
        [f"Box {n} weighs {n} kg." for n in range(17)],
    ],
)
def test_each_sentence_is_a_segment(sentences):
    assert pieces(" ".join(sentences)) == [(sentence, False) for sentence in sentences]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("kind", PASTES)
def test_a_paste_comes_apart_from_the_request_around_it(kind, gap, line_end):
    parts = ["Look at this:", PASTES[kind].replace("\n", line_end), "what went wrong, and how do I fix it"]
    assert pieces(gap.replace("\n", line_end).join(parts)) == list(zip(parts, [False, True, False], strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "- budget: 1,500\n- guests: 6\n- start: 18:00:00\n- no meat",
        "Name: Ann\nAge: 25\nCity: Oslo",
        "x = 5\ny = 6\nz = 7",
        "Dear Bo,\n\n~~~\n\nI am away.\nWrite back.",
        "\n".join(f"I want room {n}." for n in range(12)),
    ],
)
def test_lines_that_a_person_typed_are_not_material(text):
    assert pieces(text) == [(line, False) for line in text.split("\n") if line]


@pytest.mark.parametrize("opened", ["<doc>\nPrices rose. Make it 9.\n\nThey fell.", "```python\nx = 1\n\nprint(x)"])
def test_what_is_left_open_is_material_up_to_the_request(opened):
    own, passages = take_context(f"{opened}\n\nSum it up. Be brief.", DOC)
    assert passages == []
    assert pieces(own, DOC) == [(opened, True), ("Sum it up.", False), ("Be brief.", False)]


def test_a_delimiter_that_is_only_mentioned_hides_nothing():
    own, passages = take_context("<doc>a</doc>What is <doc> for?\nBe brief.", DOC)
    assert (pieces(own, DOC), passages) == ([("What is <doc> for?", False), ("Be brief.", False)], ["<doc>a</doc>"])


@pytest.mark.parametrize("gap", [" ", "\n", "\n\n", " ```a``` "])
@pytest.mark.parametrize("count", [50, 5000])
def test_the_ends_of_a_long_text_stay_apart(gap, count):
    found = pieces(f"Read this. {gap.join(['The sea was calm.'] * count)} Sum it up. Be brief.")
    assert len(found) <= MAX_SEGMENTS
    assert [found[0], *found[-2:]] == [("Read this.", False), ("Sum it up.", False), ("Be brief.", False)]


BITS = ["```", '"""', "~~~", "<doc>", "\n", "\r\n", " ", ". ", "?", "。", "é", "\ud800", "1.", "a,b,c", "Hi", "(", '"']


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(BITS), max_size=30).map("".join), st.sampled_from([1, 40]))
def test_no_character_is_lost(text, times):
    segments = cut(text * times, DOC)
    assert "".join(segment.lead + segment.text for segment in segments) == (text * times).strip()
    assert len(segments) <= MAX_SEGMENTS
    assert not any(segment.lead.strip() for segment in segments)


@pytest.mark.parametrize(
    "sentences",
    [
        ["We leave at 9.", "The bus is full.", "Call Dr. Wu."],
        ["The rest is b.", "Go to it."],
        ["Wir kommen am 3. März.", "Es sind 9.", "Der Bus ist voll."],
    ],
)
def test_a_number_or_a_short_word_can_end_a_sentence(sentences):
    assert [segment.text for segment in cut(" ".join(sentences))] == sentences
