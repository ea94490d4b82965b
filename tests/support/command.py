"""Run `givens` as a user would, in a process of its own, while the test's servers go on answering."""

import asyncio
import os
import sys
from dataclasses import dataclass
from subprocess import PIPE

GIVENS = (sys.executable, "-m", "givens")


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def complaint(self):
        """The one line that a refusal consists of."""
        assert self.status == 2, self
        [line] = self.err.splitlines()
        return line


def environment(**variables):
    inherited = {name: value for name, value in os.environ.items() if name not in ("OPENAI_API_KEY", "FORCE_COLOR")}
    return inherited | {"COLUMNS": "200", "PYTHONUTF8": "1"} | variables


async def givens(*arguments, typed="", cwd=None, **variables):
    process = await asyncio.create_subprocess_exec(
        *GIVENS, *map(str, arguments), stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=cwd, env=environment(**variables)
    )
    try:
        async with asyncio.timeout(180):
            out, err = await process.communicate(typed.encode())
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    return Run(process.returncode, out.decode(), err.decode())
