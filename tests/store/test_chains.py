"""Lists of messages as chains."""

from hypothesis import given, settings
from hypothesis import strategies as st

from givens.store.chains import Chainer, Follower


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.lists(st.sampled_from(["é", "éé", "\ud83d"]), max_size=6))))
def test_every_list_comes_back_and_no_link_is_stored_twice(requests):
    links, latest, ends = {}, {}, []
    for other_worker, values in requests:
        chainer = Chainer(set(links), {} if other_worker else latest)
        ends.append(chainer.chain("received", [{"content": text} for text in values]))
        links, latest = links | chainer.new, chainer.latest

    follower, lists = Follower(links), [values for _, values in requests]
    assert [[value["content"] for value in follower.follow(end)] for end in ends] == lists
    assert len(links) == len({tuple(values[: at + 1]) for values in lists for at in range(len(values))})
