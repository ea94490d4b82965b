"""Fields over REST, in the library and on the dashboard."""

from datetime import date
from enum import Enum

import pytest
from pydantic import BaseModel, Field

from givens.schemas.fields import fields_in
from givens.service.errors import RefusedError
from tests.support.fields import SCHEMA, giving

PATH = "/api/sessions/chat"


async def test_declared_fields_are_filled_by_the_chat_and_corrected_over_rest(stored_proxy, monkeypatch):
    proxy, chat = stored_proxy, stored_proxy.conversation()
    declared = (await proxy.request("PUT", f"{PATH}/fields", SCHEMA)).json
    assert (declared["missing"], declared["questions"]["guests"]["max"]) == (["guests", "day"], 8)
    await proxy.request("PUT", PATH, {"timezone": "Europe/Oslo", "today": "2031-05-01"})
    await chat.say("A table for the two of us.", giving(("How many", "2")))
    assert "2031-05-01" in str(proxy.upstream.analysed[0])
    fields = (await proxy.request("PUT", f"{PATH}/fields", SCHEMA)).json
    assert (fields["complete"], fields["values"], fields["missing"]) == (False, {"guests": 2}, ["day"])
    assert fields["sources"]["guests"]["source"]["quote"] == "A table for the two of us."

    monkeypatch.setattr("givens.store.reports.ABANDONED_AFTER", 0)
    overview, session = [(await proxy.request("GET", page)).body.decode() for page in ("/", "/sessions/chat")]
    assert '<td dir="auto">day</td><td class="count">1</td>' in overview
    assert "1 missing" in session

    async def answer(name, text):
        item = fields["questions"][name]["id"]
        return await proxy.request("PATCH", f"{PATH}/items/{item}", {"status": "confirmed", "text": text})

    assert (await answer("guests", "9")).json["error"]["message"] == "The answer must be at most 8."
    assert [(await answer("day", text)).status for text in ("soon", None, "2031-05-02")] == [422, 422, 200]
    for guests in ("4", "3"):
        await answer("guests", guests)
    fields = await proxy.get(f"{PATH}/fields")
    assert (fields["complete"], fields["values"]) == (True, {"guests": 3, "day": "2031-05-02"})


async def test_one_field_is_declared_as_an_item_and_its_name_is_then_taken(start_proxy):
    proxy = await start_proxy(policy={"prerequisites": [{"name": "day", "question": "When?"}]})
    await proxy.request("PUT", PATH)
    seats = {"status": "unconfirmed", "text": "Seats?", "blocking": True, "name": "seats", "type": "integer", "min": 1}
    answers = [await proxy.request("POST", f"{PATH}/items", seats | more) for more in ({"max": 0}, {}, {})]
    assert [answer.status for answer in answers] == [422, 201, 409]
    assert answers[1].json.items() >= seats.items()
    assert (await proxy.get(f"{PATH}/fields"))["missing"] == ["day", "seats"]


@pytest.mark.parametrize(
    ("described", "cause"),
    [
        ({"type": "array"}, "its type must be one of"),
        ({"type": "string", "pattern": "a"}, "the keyword pattern"),
        ({"type": "string", "format": "email"}, "the only format is date"),
        ({"type": "number", "exclusiveMinimum": 0}, "use minimum"),
        ({"$ref": "#/nowhere/a"}, "must lead into"),
        (True, "must be an object"),
    ],
)
def test_a_rule_that_cannot_be_held_to_is_refused_with_its_cause(described, cause):
    with pytest.raises(RefusedError, match=f"`properties.a` is not valid: .*{cause}"):
        fields_in({"properties": {"a": described}})


class Seating(Enum):
    INDOORS = "indoors"
    TERRACE = "terrace"


class Booking(BaseModel):
    guests: int = Field(description="How many guests?", gt=0)
    day: date = Field(description="Which day?", ge=date(2031, 1, 1))
    seating: Seating | None = None
    note: str | None


async def test_the_library_declares_a_model_and_returns_an_instance(library, upstream):
    session = library.session("chat")
    await session.declare(Booking)
    assert await session.fields(Booking) is None
    assert (await session.fields()).questions["guests"].min == 1
    upstream.turn_readings.append(giving(("How many", "2"), ("Which day", "2031-05-02"), ("seating", "terrace")))
    said = [{"role": "user", "content": "Two on the terrace on 2 May."}]
    await library.complete(model="model", messages=said, session="chat")
    assert await session.fields(Booking) == Booking(guests=2, day=date(2031, 5, 2), seating="terrace", note=None)
