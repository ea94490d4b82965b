"""The controls, through the library. The analyst knows the script, so that only the policy differs."""

import pytest

from benchmarks.oracle import OracleAnalyst
from givens.evals import harness
from givens.evals.log import Log
from givens.evals.plan import plan
from tests.evals.support import JARS, completion, write_rows


@pytest.fixture
def play(command, upstream, tmp_path, monkeypatch):
    scripts = []

    def plan_and_note(*arguments):
        planned = plan(*arguments)
        scripts.extend(conversation.script for conversation in planned)
        return planned

    monkeypatch.setattr("givens.evals.plan.plan", plan_and_note)
    monkeypatch.setattr(harness, "build_analyst", lambda *_: OracleAnalyst(scripts))
    tasks = write_rows(tmp_path / "jars.json", JARS)

    def run(settings):
        result = command("--upstream", upstream.url, "--tasks", tasks, "--settings", settings)
        assert result.exit_code == 0, result.output
        return {one.setting: [turn.action for turn in one.turns] for one in Log(tmp_path / "out").read()}

    return run


def test_each_control_takes_one_part_away(play):
    assert play("givens,givens-reminders,givens-no-gate") == {
        "givens": ["block", "block", "restart"],
        "givens-reminders": ["block", "block", "pass"],
        "givens-no-gate": ["pass", "restart", "restart"],
    }


def test_the_gate_trades_turns_for_wrong_answers_accepted(play, summary, tmp_path):
    play("interactive,givens-interactive,givens-interactive-no-gate")

    def figures(setting, *names):
        return [summary()["settings"][setting]["measures"][name]["value"] for name in names]

    names = ("score", "wrong_accepted", "unanswered", "turns_spent", "shards_given", "early_answers")
    assert figures("interactive", *names) == figures("givens-interactive-no-gate", *names) == [0, 1, 0, 1, 1 / 3, 1]
    assert figures("givens-interactive", *names) == [1, 0, 0, 3, 1, 0]
    assert figures("givens-interactive", "wrong_accepted_vs_no_gate", "turns_spent_vs_no_gate") == [0, 3]
    assert "Gate on against gate off" in (tmp_path / "out" / "report.html").read_text()


def test_the_page_shows_the_ledger_and_the_brief(play, tmp_path):
    play("givens")
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("Ledger after the last turn", "What the model was sent"))


def test_the_analysts_tokens_are_counted_apart_and_two_analysts_are_never_mixed(run, upstream, summary):
    upstream.fault = lambda request: (200, completion("{}", 7)) if request.body["model"] == "reader" else None
    run("sharded,givens", "--limit", 1, "--analyst-model", "reader")
    figures = {name: found["value"] for name, found in summary()["settings"]["givens"]["measures"].items()}
    readings = [call for call in upstream.calls if call.body["model"] == "reader"]
    assert figures["prompt_tokens"] == 120
    assert figures["analyst_prompt_tokens"] >= 7 * len(readings) > 0
    assert "--redo givens" in run("givens", "--limit", 1, "--analyst-model", "other").stderr
