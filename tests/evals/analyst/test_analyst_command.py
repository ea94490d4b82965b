import json

import pytest
import typer
from typer.testing import CliRunner

from givens.cli.analyst import evaluate_analyst
from tests.evals.support import JARS, completion, write_rows
from tests.support.upstream import turn


def said(text, **values):
    return {"role": "user", "content": text, "state": {"Hotels": {"slot_values": {k: [v] for k, v in values.items()}}}}


OK = {"role": "assistant", "content": "Noted."}
BOOKING = {
    "messages": [
        said("A room in Graz for Monday.", city="Graz", day="Monday"),
        OK,
        said("Sorry, Friday.", city="Graz", day="Friday"),
    ]
}
FOLLOWED_UP = {
    "messages": [
        {"role": "user", "content": "How many jars are there?"},
        {"role": "assistant", "content": "Probably 30."},
        {"role": "user", "content": "There are 6 shelves of 7 jars."},
    ]
}


@pytest.fixture
def measure(upstream, tmp_path):
    """Takes a row, and the analyst's reading of each turn by a piece of its text."""

    def invoke(row, readings, status=0):
        def analyst(request):
            shown = json.loads(request.body["messages"][-1]["content"])
            if "segments" not in shown:
                return 200, completion("{}")
            first = next(iter(shown["segments"].values()))
            reading = next((r for piece, r in readings.items() if piece in first), turn("goal"))
            return reading if isinstance(reading, tuple) else (200, completion(json.dumps(reading(shown))))

        upstream.fault = analyst
        app = typer.Typer()
        app.command()(evaluate_analyst)
        file = write_rows(tmp_path / "rows.json", row)
        result = CliRunner().invoke(app, [str(file), "--upstream", upstream.url, "--out", str(tmp_path)])
        assert result.exit_code == status, result.output
        if status:
            return result.output
        measures = json.loads((tmp_path / "analyst.json").read_bytes())["files"][str(file)]["measures"]
        return {name: found["value"] for name, found in measures.items()}

    return invoke


@pytest.mark.parametrize(
    ("corrects", "expected"),
    [
        ([("Graz", "Monday", "Friday")], {"values_kept": 1, "changes_caught": 1, "wrongly_withdrawn": 0}),
        ([], {"values_kept": 1, "changes_caught": 0, "wrongly_withdrawn": 0}),
        ([("Graz", "*", "")], {"values_kept": 2 / 3, "changes_caught": 1, "wrongly_withdrawn": 1}),
    ],
    ids=["right", "missed", "too much"],
)
def test_the_ledger_is_compared_with_the_true_state(measure, corrects, expected):
    assert measure(BOOKING, {"Sorry": turn("condition", corrects=corrects)}) == expected


@pytest.mark.parametrize(("kind", "kept"), [("revision", 1), ("condition", 0)])
def test_a_restart_that_drops_the_reply_meant_is_counted(measure, kind, kept):
    readings = {"How many": turn("goal", shape="problem"), "6 shelves": turn(kind)}
    assert measure(FOLLOWED_UP, readings) == {"reference_kept": kept, "follow_ups_blocked": 0}


def test_the_gate_is_tried_on_the_whole_task_and_on_its_first_shard(measure):
    assert measure(JARS, {"How many": turn("goal", missing=["Which?"])}) == {
        "complete_blocked": 0,
        "bare_let_through": 0,
        "completed_blocked": 0,
    }


def test_a_gate_that_never_opens_is_counted(measure):
    assert measure(JARS, {"": turn("condition", missing=["Which?"], shape="problem")})["completed_blocked"] == 1


def test_a_refused_call_is_a_failure_and_no_figure(measure):
    assert "Failed, and not counted: row 0" in measure(BOOKING, {"room": (401, {})}, status=1)


def test_a_row_in_no_known_layout_is_named(measure):
    assert "row 1: it is neither a task nor a dialogue" in measure({"messages": [5]}, {}, status=2)
