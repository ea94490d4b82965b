"""Serve a local model on 127.0.0.1 with OpenAI's chat completions API."""

import argparse
import asyncio
import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from givens.llm.local.errors import LocalModelError
from givens.settings import LOCAL_MODEL


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m givens.llm.local", description=__doc__)
    parser.add_argument("--model", default=LOCAL_MODEL, help="a name on Hugging Face (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8901, help="0 picks a free one (default: %(default)s)")
    parser.add_argument("--cache-gb", type=int, default=2, help="memory for the KV cache (default: %(default)s)")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.cache_gb < 1 or not 0 <= args.port <= 65535:
        parser.error("--cache-gb must be at least 1, and --port from 0 to 65535")

    report = _attach_to_parent() if args.child else _report_to_terminal
    try:
        with suppress(KeyboardInterrupt):
            _serve(args.model, args.port, args.cache_gb, on_ready=lambda url: report("base_url", url))
    except LocalModelError as error:
        report("error", str(error))
        return 1
    return 0


def _serve(model: str, port: int, cache_gb: int, on_ready: Callable[[str], None]) -> None:
    try:
        from givens.llm.local.cache import converted_model
        from givens.llm.local.server import serve
    except ModuleNotFoundError as error:
        raise LocalModelError(
            f"The local model needs the `local` extra ({error.name} is missing): "
            "in a checkout, use `uv run --extra local givens …`."
        ) from error
    asyncio.run(serve(model, converted_model(model), port=port, cache_gb=cache_gb, on_ready=on_ready))


def _report_to_terminal(kind: str, text: str) -> None:
    print(f"Serving at {text}" if kind == "base_url" else text, file=sys.stderr)


def _attach_to_parent() -> Callable[[str, str], None]:
    """The child's half of the protocol in `process.py`."""
    # Native libraries print to standard output, which must carry nothing but the report.
    parent = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def exit_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    def report(kind: str, text: str) -> None:
        os.write(parent, json.dumps({kind: text}).encode() + b"\n")

    threading.Thread(target=exit_with_parent, daemon=True).start()
    return report


if __name__ == "__main__":
    sys.exit(main())
