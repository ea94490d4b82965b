"""The fuzzer's targets on its seeds, on a few seeded mutations of them, and on any input that it has found."""

from pathlib import Path

import pytest

import fuzz
from fuzz.mutation import mutate_json
from fuzz.seeds import seeds_for
from fuzz.targets import TARGETS


@pytest.mark.parametrize("target", TARGETS)
def test_no_input_breaks_a_parser(target):
    seeds = seeds_for(target)
    mutated = (mutate_json(seed, number) for seed in seeds for number in range(40))
    found = (file.read_bytes() for file in Path(fuzz.__file__).parent.glob(f"findings/{target}.*"))
    for data in (*seeds, *filter(None, mutated), *found):
        TARGETS[target](data)
