from statistics import fmean

import pytest

from benchmarks.agreement import agreement
from tests.evals.support import DATA, needs_data


@needs_data
@pytest.mark.parametrize("kind", ["math", "actions"])
def test_the_scorer_agrees_with_the_papers_judgements(kind):
    result = agreement(DATA / "sharded" / f"{kind}.json", DATA / "recorded" / f"{kind}.jsonl")
    assert fmean(result.conversations) >= 0.95
