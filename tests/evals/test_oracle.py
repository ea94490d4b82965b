import json

from tests.evals.support import CORRECTED, write_rows


def test_the_oracle_holds_the_answer_and_withdraws_what_is_corrected_through_the_real_proxy(
    command, upstream, summary, tmp_path
):
    tasks = write_rows(tmp_path / "corrected.json", CORRECTED)
    result = command("--upstream", upstream.url, "--tasks", tasks, "--settings", "sharded,givens-oracle")

    assert result.exit_code == 0, result.output
    assert {name: found["mean"] for name, found in summary()["settings"].items()} == {"sharded": 0, "givens-oracle": 1}
    [saved] = (
        path
        for path in (tmp_path / "out" / "conversations").rglob("*.json")
        if "oracle" in str(path.relative_to(tmp_path))
    )
    played = json.loads(saved.read_bytes())
    assert [turn["reason"] for turn in played["turns"]] == ["prerequisites", "prerequisites", "gate_opened", "conflict"]
    assert [item["text"] for item in played["ledger"]["withdrawn"]] == ["There are 9 shelves."]
