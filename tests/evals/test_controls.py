"""The controls, through the real proxy. The analyst knows the script, so that only the policy differs."""

import pytest

from givens.evals import wiring
from givens.evals.log import Log
from givens.evals.oracle import OracleAnalyst
from givens.evals.plan import plan
from tests.evals.support import JARS, write_rows


@pytest.fixture
def play(command, upstream, tmp_path, monkeypatch):
    scripts = []

    def plan_and_note(*arguments):
        planned = plan(*arguments)
        scripts.extend(conversation.script for conversation in planned)
        return planned

    monkeypatch.setattr("givens.evals.plan.plan", plan_and_note)
    monkeypatch.setattr(wiring, "build_analyst", lambda *_: OracleAnalyst(scripts))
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
