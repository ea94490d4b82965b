"""Run the server as a child process.

The child writes one line of JSON to its standard output, holding `base_url` or `error`. It exits when its standard
input closes, which happens however the parent ends.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from givens.llm.local.errors import LocalModelError
from givens.settings import LOCAL_MODEL


@contextmanager
def local_upstream(model: str = LOCAL_MODEL) -> Iterator[str]:
    """Serve `model` on a free loopback port and yield its base URL. A first use downloads and converts it."""
    command = [sys.executable, "-P", "-m", "givens.llm.local", f"--model={model}", "--port=0", "--child"]
    # In its own session the child does not get the terminal's Ctrl-C, so the parent can finish its requests first.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as child:
        try:
            yield _base_url(child)
        finally:
            # Nothing is lost: the server keeps no state, and a conversion only counts once it is complete.
            child.kill()
            child.wait()


def _base_url(child: subprocess.Popen[bytes]) -> str:
    assert child.stdout is not None
    line = child.stdout.readline()
    if not line:
        raise LocalModelError(f"The local model's server exited with status {child.wait()} before it was ready.")
    report: dict[str, str] = json.loads(line)
    if "error" in report:
        raise LocalModelError(report["error"])
    return report["base_url"]
