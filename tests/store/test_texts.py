"""Long texts are stored once, and whatever is packed comes back exactly."""

import random
from base64 import b64encode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from givens.core.text.jsontext import dumps
from givens.store.texts import Packer, Texts, Unpacker

AWKWARD = st.lists(st.sampled_from([*'"\\:\0\1\2\3\4\n7é😀\ud83d ', "NaN", "zstd:", "delta:"]), max_size=6).map("".join)
STRINGS = AWKWARD | st.builds(lambda text, times: text * times, AWKWARD, st.sampled_from([60, 300, 3000]))
VALUES = st.recursive(
    STRINGS | st.integers() | st.none() | st.just([10**6] * 50),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(STRINGS, inner, max_size=3),
    max_leaves=8,
)


def store(values):
    """Each value as a commit of its own."""
    texts, commits = Texts(), []
    for value in values:
        packer = Packer(texts)
        commits.append((packer.compress(packer.refer(dumps(value))), packer.new_texts()))
        packer.saved()
    return commits


def load(commits):
    texts = Texts()
    for _, new in commits * 2:
        if new:
            texts.take_in(new)
    unpacker = Unpacker(texts)
    return [unpacker.parse(unpacker.decompress(stored)) for stored, _ in commits]


def noise(size, seed=0):
    return b64encode(random.Random(seed).randbytes(size * 3 // 4)).decode()


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(VALUES, max_size=4))
def test_any_json_comes_back_exactly(values):
    commits = store(values + values)
    assert load(commits) == values + values
    assert not any("\0" in stored for stored, _ in commits), "Postgres would refuse it"


@pytest.mark.parametrize("size", [20_000, 6_000_000])
def test_a_text_that_is_repeated_wrapped_or_cut_up_is_stored_about_once(size):
    text = noise(size)
    values = [[text, f"data:image/png;base64,{text}"], noise(1000, 1), {"again": text}, f"Before. {text} After."]
    values.append([text[at : at + 200] for at in range(0, size, 200)])
    commits = store(values)
    assert load(commits) == values
    assert sum(len(stored) + len(new or b"") for stored, new in commits) < size


def test_the_texts_of_a_commit_that_was_not_saved_are_not_referred_to():
    texts, text = Texts(), noise(1000)
    Packer(texts).refer(dumps(text))
    again = Packer(texts)
    assert load([(again.refer(dumps(text)), again.new_texts())]) == [text]


@pytest.mark.parametrize("seed", range(3))
def test_json_of_many_stretches_comes_back_whole(seed):
    chance, texts = random.Random(seed), Texts()
    words = ["", "é", 'a"b\\', "long é\\" * 50, '"' * 300]
    value = [{chance.choice(words): chance.choice([*words, [1] * 200])} for _ in range(3000)]
    packer = Packer(texts)
    stored = packer.refer(dumps(value))
    packer.saved()
    assert (Unpacker(texts).parse(stored), len(texts.all)) == (value, 2)
