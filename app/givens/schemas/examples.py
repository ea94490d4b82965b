"""One small session, as each shape shows it. They are made by the code that makes the real ones."""

from collections import defaultdict
from typing import Any

from pydantic import BaseModel

from givens.core.ledger.events import Decision, Inserted
from givens.core.ledger.fields import fields_of
from givens.core.ledger.session import Session
from givens.core.prompt.proxy_replies import recap_text
from givens.core.text.jsontext import dumps, loads
from givens.schemas import ledger, sessions, turns
from givens.schemas.common import timestamp
from givens.schemas.exports import Export, lazy_export
from givens.schemas.fields import FieldsOut
from givens.schemas.samples import Sample, Samples
from givens.service.cost.bill import add_up, charge_of, spending_of
from givens.service.cost.prices import Prices
from givens.service.models import Price
from givens.service.ports import SessionKey
from givens.service.records import SessionRow, Tokens, TurnRecord
from givens.service.reports.statistics import Group, summarise
from givens.service.sessions.reader import Versioned
from givens.service.sessions.verify import compare

_AT, _MODEL = 1772443800, "gpt-4o-mini"
_GOAL, _ANSWER = "What do 3 nights cost at 120 euros each?", "It costs 360 euros."


def with_examples(document: dict[str, Any]) -> dict[str, Any]:
    """They are added to the finished document, since FastAPI would drop every null from them."""
    for example in _examples():
        shown = example.model_dump() if isinstance(example, BaseModel) else example
        document["components"]["schemas"][type(example).__name__]["examples"] = [loads(dumps(shown))]
    return document


def _examples() -> list[object]:
    key, session = SessionKey(7, "trip"), Session()
    question = ledger.NewItem(status="unconfirmed", text="How many guests?", blocking=True, name="guests")
    session.record(Inserted(question.entered(session, "rest")))
    now, row = Versioned(session.version, session.ledger), SessionRow(key.id, _AT, _AT, _GOAL, 1, 0, 0, 0, 0, key.ref)
    shown, asked = ledger.LedgerOut.of(now), [{"role": "user", "content": _GOAL}]
    record = TurnRecord(
        *(3, 2, 1, _AT, "enforce", Decision("pass", "none"), "complete", _MODEL),
        tokens=Tokens(received=18, sent=18, prompt=24, completion=10),
        received=asked,
        prompt=asked,
        reply={"role": "assistant", "content": _ANSWER},
    )
    turn, event = turns.TurnOut.of([record], {}), turns.EventOut(**turns.event_fields(session.unsaved[0]))
    bill = add_up([spending_of(record)], Prices({_MODEL: Price(1.5e-7, 7.5e-8, 6e-7)}))
    groups = [Group("enforce", "pass", "none", defaultdict(float, turns=1), _MODEL, start=_AT)]
    return [
        question,
        ledger.ItemChange(status="confirmed", text="2"),
        ledger.GoalChange(shape="problem"),
        shown,
        shown.unconfirmed[0],
        shown.goals[0],
        FieldsOut.of(fields_of(now.ledger), now.ledger.fields()),
        sessions.SessionSettings(timezone="Europe/Oslo"),
        sessions.SessionOut.of(row),
        sessions.SessionPage.of([row], None),
        sessions.TokenRequest(),
        sessions.TokenOut(token="givens-token-0123", expires=timestamp(_AT)),
        sessions.BriefOut(messages=asked),
        sessions.Recap(recap=recap_text(now.ledger)),
        sessions.Restarting(version=2),
        sessions.Created(id=key.id, ref=key.ref),
        sessions.Branches.of([key]),
        sessions.VerifyRequest(runs=2),
        compare(["3 × 120 = 360", _ANSWER]),
        sessions.EvalTask(id=key.id, kind="math", question=_GOAL, shards=[_GOAL], system=None, answer="360"),
        turn,
        turns.Turns(turns=[turn], next=None),
        turns.Events(events=[event], next=None),
        Export.of(lazy_export(row, now, [[record]], {}, session.unsaved)),
        bill,
        summarise(1, groups, groups, 86400, [], bill, None, [], charge_of([], Prices())),
        Samples(samples=[Sample.of(key, record)]),
    ]
