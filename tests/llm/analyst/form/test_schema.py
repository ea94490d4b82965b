import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from givens.core.analysis.proposals import Correction, Label, Proposal
from givens.llm.analyst.form.schema import ReplyForm, TurnForm, read_form
from givens.service.errors import AnalystError

FORM = '{"labels": {"i2": "goal"}}'
READ = Proposal((Label("i2", "goal"),))


@pytest.mark.parametrize("text", [FORM, f"```json\n{FORM}\n```", f'Let me {{see}}: {{"a": 1}} so {FORM} Done.'])
def test_the_form_is_found_in_a_fence_or_after_reasoning(text):
    assert read_form(TurnForm, text).proposal() == READ


def test_a_broken_entry_or_field_is_left_out_and_the_rest_counts():
    form = {
        "labels": [{"segment": "i2", "kind": "goal"}, {"segment": "i3", "kind": "verdict"}, 7],
        "wants": None,
        "goal": [],
        "unclear": "perhaps",
        "missing": "nothing",
        "language": "not a code",
    }
    assert read_form(TurnForm, json.dumps(form)).proposal() == READ


def test_only_a_star_withdraws_a_whole_item():
    corrections = [{"segment": "i5", "item": "i2", "old": old, "new": 60} for old in ("*", None, 75)]
    proposal = read_form(TurnForm, json.dumps({"labels": [], "corrections": corrections})).proposal()
    assert proposal.corrections == tuple(Correction("i5", "i2", old, "60") for old in (None, "", "75"))


@pytest.mark.parametrize("text", ["", "No.", FORM[:-2], "[]", '{"a":' * 5000], ids=range(5))
def test_a_reply_with_no_form_in_it_is_invalid(text):
    with pytest.raises(AnalystError) as raised:
        read_form(TurnForm, text)
    assert raised.value.cause == "invalid"


names = st.sampled_from([*TurnForm.model_fields, *ReplyForm.model_fields, "segment", "item", "old", "quote"])
leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["goal", "attempt", "\ud800", ""])
values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(names, inner), max_leaves=12)


@settings(max_examples=100, derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck])
@given(st.dictionaries(names, values, max_size=4))
def test_any_json_gives_a_proposal_or_an_analyst_error(fields):
    text = json.dumps({"labels": [], "kind": "talk"} | fields)
    with suppress(AnalystError):
        assert isinstance(read_form(TurnForm, text).proposal(), Proposal)
        assert read_form(ReplyForm, text).about_the_reply().kind in ("talk", "attempt")
