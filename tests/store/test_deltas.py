"""Texts stored as differences."""

from hypothesis import given, settings
from hypothesis import strategies as st

from givens.core.text.jsontext import dumps
from givens.store.deltas import restore_each, shrink

LINES = st.sampled_from(["", "a", "\\", "\\n", '"', "\0\ud83d", "delta:", "long " * 400])


def encode(value):
    return dumps(value).decode()


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.lists(LINES, max_size=12), max_size=5))
def test_any_series_of_texts_is_restored_exactly(series):
    texts, stored, earlier = [encode(["\n".join(lines)]) for lines in series], [], ""
    for text in texts:
        shrunk, earlier = shrink(text, earlier)
        stored.append(shrunk)
    assert list(restore_each(stored)) == texts


def test_a_change_in_the_middle_costs_little():
    lines = [f"Condition number {number}." for number in range(500)]
    changed = encode(" ".join([*lines[:200], "Another.", *lines[201:]]))
    assert len(shrink(changed, encode(" ".join(lines)))[0]) < 150
