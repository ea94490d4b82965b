import pytest

from givens.core.analysis.apply_reply import apply_reply
from givens.core.analysis.intake import take_in
from givens.core.analysis.proposals import Finding, ReplyProposal
from givens.core.chat.history import read_history
from givens.core.gate.policy import Policy
from givens.core.ledger.session import Session
from tests.support.upstream import calling

REPLY = "Booked for 2 in Oslo."


def read(proposal):
    messages = [
        {"role": "user", "content": "Book a room."},
        calling("book"),
        {"role": "tool", "tool_call_id": "call_1", "content": "Room 12"},
        {"role": "assistant", "content": REPLY},
        {"role": "user", "content": "Thanks."},
    ]
    session = Session()
    take_in(session, read_history(messages).steps[:-1], Policy())
    apply_reply(session, session.ledger.last_reply(), proposal)
    return session.ledger


@pytest.mark.parametrize(("knows_reports", "kind"), [(False, "report"), (True, "attempt")])
def test_a_reply_after_tool_calls_is_a_report_unless_an_analyst_that_can_tell_says_not(knows_reports, kind):
    assert read(ReplyProposal("attempt", knows_reports=knows_reports)).last_reply().kind == kind


@pytest.mark.parametrize(
    ("text", "kept"),
    [("There are 2 guests.", "There are 2 guests."), ("There are 3 guests.", "for 2"), ("They go to Bergen.", "for 2")],
)
def test_a_restatement_may_hold_no_number_or_name_that_the_reply_lacks(text, kept):
    ledger = read(ReplyProposal(findings=(Finding("assumption", "for 2", text),)))
    assert [item.text for item in ledger.current() if item.status == "assumption"] == [kept]
