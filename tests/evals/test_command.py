import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import nullcontext

import pytest

from givens.bootstrap import migrate
from givens.evals.settings import Setting
from tests.evals.support import JARS, completion, write_rows


def means(summary):
    return {name: (result["mean"], result["n"]) for name, result in summary["settings"].items()}


def test_a_model_that_gets_lost_scores_only_where_it_sees_no_reply_of_its_own(run, summary):
    result = run("full,concat,sharded,recap,snowball,user-only")

    assert result.exit_code == 0
    assert means(summary()) == {
        "full": (1, 3),
        "concat": (1, 3),
        "sharded": (0, 3),
        "recap": (0, 3),
        "snowball": (0, 3),
        "user-only": (1, 3),
    }
    assert "Gap closed" in result.stdout


def test_a_cap_that_cuts_replies_off_is_pointed_out(run, upstream, summary):
    cut = {"choices": [{"message": {"content": "First, 6"}, "finish_reason": "length"}]}
    assert "--max-tokens" not in run("full").stdout

    upstream.fault = lambda request: (200, cut) if "honey" in str(request.body) else None
    assert "replies in joined (33.3%)" in " ".join(run("joined").stdout.split())
    assert summary()["settings"]["joined"]["measures"]["cut_off"]["value"] == pytest.approx(1 / 3)


def test_the_help_names_every_setting(command):
    words = re.findall(r"[a-z-]+", command("--help").stdout)
    assert set(Setting) <= set(words)


def test_the_shipped_tasks_are_the_default(command, upstream, summary, monkeypatch):
    monkeypatch.setattr("givens.evals.harness.migrate", migrate)
    command("--upstream", upstream.url, "--settings", "full")
    assert summary()["settings"]["full"]["n"] == 8


def test_identical_calls_are_made_once_but_counted_for_each_setting(run, upstream, summary):
    run("sharded,recap", "--limit", 1)

    assert len(upstream.calls) == 4
    assert summary()["settings"]["recap"]["measures"]["prompt_tokens"]["value"] == 20 + 40 + 60 + 80


def test_a_run_resumes_from_its_log(run, upstream, summary, tmp_path):
    run("full", "--limit", 2)
    shutil.rmtree(tmp_path / "out" / "cache")
    run("full")

    assert len(upstream.calls) == 3
    assert means(summary()) == {"full": (1, 3)}


def test_a_setting_added_later_is_reported_beside_the_others(run, summary):
    run("full")
    run("sharded")
    assert summary()["settings"]["full"]["versus"]["sharded"]["value"] == 1


def test_redo_plays_a_setting_afresh_and_drops_its_other_rows(run, summary):
    run("full,sharded")
    run("sharded", "--redo", "sharded", "--limit", 1)
    run("full")
    assert means(summary()) == {"full": (1, 3), "sharded": (0, 1)}


@pytest.mark.parametrize("fault", [(500, {"error": {"message": "overloaded"}}), (200, {"error": "overloaded"})])
def test_a_failed_call_is_reported_not_scored_and_tried_again_next_time(run, upstream, summary, fault):
    upstream.fault = lambda request: fault if "honey" in str(request.body) else None
    result = run("full")

    assert result.exit_code == 1
    assert means(summary()) == {"full": (1, 2)}
    assert summary()["settings"]["full"]["failed"] == 1
    assert [(one["task"], "overloaded" in one["error"]) for one in summary()["failures"]] == [("honey", True)]

    upstream.fault = lambda request: None
    assert run("full").exit_code == 0
    assert means(summary()) == {"full": (1, 3)}


def test_a_busy_upstream_is_asked_again(run, upstream):
    upstream.fault = lambda request: (429, {}) if len(upstream.calls) == 1 else None
    assert run("full", "--limit", 1, "--retries", 1).exit_code == 0
    assert len(upstream.calls) == 2


def test_a_slow_call_fails_at_the_timeout(run, upstream, summary):
    upstream.fault = lambda request: time.sleep(0.3)
    run("full", "--limit", 1, "--timeout", 0.1)
    assert "did not answer in time" in summary()["failures"][0]["error"]


def test_a_run_in_which_everything_fails_stops_early(run, upstream, summary):
    upstream.fault = lambda request: (401, {"error": {"message": "no"}})
    result = run("full,sharded", "--orders", 5, "--concurrency", 1)

    assert "Stopped" in result.stderr
    assert len(upstream.calls) == 10
    assert means(summary()) == {"full": (None, 0)}


def test_the_key_is_sent_but_never_saved(run, upstream, monkeypatch, tmp_path):
    monkeypatch.setenv("GIVENS_UPSTREAM_KEY", "sk-made-up")
    upstream.fault = lambda request: (401, {"error": {"message": "sk-made-up is wrong"}})
    run("full")

    assert upstream.calls[0].headers["authorization"] == "Bearer sk-made-up"
    assert not [path for path in (tmp_path / "out").rglob("*.*") if b"sk-made-up" in path.read_bytes()]


def test_an_upstream_without_usage_gets_no_token_figures(run, upstream, summary):
    upstream.fault = lambda request: (200, completion("Answer: 42") | {"usage": None})
    run("full")
    assert "prompt_tokens" not in summary()["settings"]["full"]["measures"]


def test_above_temperature_zero_each_order_of_full_is_sampled(run, upstream):
    run("full", "--limit", 1, "--orders", 3, "--temperature", 1)
    assert len({call.body["seed"] for call in upstream.calls}) == 3


def test_rescoring_needs_no_model_and_gives_the_same_figures(run, command, summary):
    run("full,sharded")
    before = summary()
    assert command("--rescore").exit_code == 0
    assert summary() == before


def test_rescoring_can_be_held_to_some_rows_orders_and_settings(run, command, summary, tmp_path):
    run("full,sharded", "--offset", 1, "--orders", 2)
    command("--rescore", "--offset", 2, "--limit", 1, "--orders", 1, "--settings", "full")

    assert means(summary()) == {"full": (1, 1)}
    assert list(summary()["settings"]["full"]["per_task"]) == ["pickles"]
    assert "rows 2 to 2" in (tmp_path / "out" / "report.html").read_text()


def test_a_replay_of_an_earlier_run_generates_only_the_last_reply(run, upstream, tmp_path):
    run("sharded", "--limit", 1, "--out", tmp_path / "first")
    upstream.calls.clear()
    run("sharded", "--limit", 1, "--replay", tmp_path / "first")

    assert [len(call.body["messages"]) for call in upstream.calls] == [6]


def test_a_replay_leaves_out_recordings_that_end_before_the_last_shard(run, upstream, summary, tmp_path):
    def recording(task, shards):
        pairs = [
            [{"role": "user", "content": f"shard {n}", "shard_id": n}, {"role": "assistant", "content": "Answer: 42"}]
            for n in range(1, shards + 1)
        ]
        return {"task_id": task, "messages": [message for pair in pairs for message in pair]}

    result = run("sharded", "--replay", write_rows(tmp_path / "past.json", recording("jam", 3), recording("honey", 2)))

    assert "Left out 2 tasks" in result.stderr
    assert [message["content"] for message in upstream.calls[0].body["messages"][-2:]] == ["Answer: 42", "shard 3"]
    # The recorded replies were right, but they are not this model's.
    assert summary()["settings"]["sharded"]["measures"]["any_attempt"]["value"] == 0


def test_code_is_run_only_on_request(run, command, upstream, summary, tasks):
    write_rows(tasks, JARS | {"kind": "code", "test": "def check(f):\n    assert f() == 42"})
    upstream.fault = lambda request: (200, completion("```python\ndef jars():\n    return 42\n```"))

    assert "--run-code" in run("full").stdout
    assert means(summary()) == {"full": (None, 0)}
    command("--rescore", "--run-code")
    assert means(summary()) == {"full": (1, 1)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--settings", "ful"], "no setting 'ful'"),
        (["--settings", ","], "names no setting"),
        (["--settings", "interactive", "--replay", "past.json"], "cannot go with --replay"),
        (["--offset", 3], "leaves none"),
        (["--tasks", "absent.json"], "Cannot read absent.json"),
        (["--upstream", "localhost:8000"], "must be a base URL"),
        (["--upstream", ""], "--upstream URL, or use --local"),
        (["--rescore"], "holds no conversations"),
        (["--rescore", "--redo", "full"], "cannot go with --rescore"),
    ],
)
def test_bad_options_are_explained_before_any_call(run, upstream, arguments, message):
    result = run("full", *arguments)
    assert (result.exit_code, upstream.calls) == (2, [])
    assert message in result.stderr


def test_a_model_must_be_named_if_the_upstream_has_several(run, upstream):
    upstream.models = ["small", "large"]
    assert "small, large. Name one with --model" in run("full").stderr
    run("full", "--model", "large")
    assert upstream.calls[0].body["model"] == "large"


def test_a_folder_never_mixes_conditions_or_tasks(run, tasks):
    run("full")
    assert "max_tokens 1000, not 50" in run("sharded", "--max-tokens", 50).stderr

    rows = json.loads(tasks.read_text())
    write_rows(tasks, *reversed(rows))
    assert "other tasks, or in other rows" in run("sharded").stderr
    write_rows(tasks, rows[0] | {"answer": 43})
    assert "another version of the task 'jam'" in run("sharded").stderr


def test_a_damaged_log_is_named(run, command, tmp_path):
    run("full", "--limit", 1)
    [path] = (tmp_path / "out" / "conversations" / "full").iterdir()
    path.write_text("{")
    assert f"{path} is damaged" in command("--rescore").stderr


def test_registering_the_command_does_not_import_the_tool():
    code = "import sys, givens.cli.evaluate; print('givens.evals' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_the_local_model_is_the_one_in_the_configuration(command, upstream, summary, monkeypatch, tmp_path):
    monkeypatch.setattr("givens.evals.harness.local_upstream", lambda model: nullcontext(upstream.url))
    (config := tmp_path / "givens.toml").write_text('local_model = "acme/other"')
    command("--local", "--config", config, "--settings", "full", "--limit", 1)
    assert summary()["conditions"]["model"] == "acme/other"
