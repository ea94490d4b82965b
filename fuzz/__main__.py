"""Usage: python -m fuzz TARGET [libFuzzer's options, such as -max_total_time=60]

An input that fails is saved in `findings/`, where the test suite replays it.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

from fuzz.mutation import mutate_json
from fuzz.seeds import seeds_for

with atheris.instrument_imports(include=["givens"]):
    from fuzz.targets import TARGETS


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    changed = mutate_json(data, seed) if seed % 5 else None
    return changed if changed and len(changed) <= max_size else atheris.Mutate(data, max_size)


if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
    raise SystemExit(f"{__doc__}\nTargets: {', '.join(TARGETS)}")
target = sys.argv[1]
with TemporaryDirectory(prefix="givens-fuzz-") as corpus:
    for number, seed in enumerate(seeds_for(target)):
        Path(corpus, str(number)).write_bytes(seed)
    (folder := Path(__file__).parent / "findings").mkdir(exist_ok=True)
    findings = f"-artifact_prefix={folder}/{target}."
    options = [sys.argv[0], corpus, findings, "-max_len=8000", "-len_control=0", *sys.argv[2:]]
    atheris.Setup(options, lambda data: TARGETS[target](data), custom_mutator=mutate)
    atheris.Fuzz()
