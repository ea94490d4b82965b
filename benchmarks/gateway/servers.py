"""The processes under test, each on a free loopback port."""

import json
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from tests.support.databases import free_port

_START_SECONDS = 600
_OFFLINE = {"LITELLM_OFFLINE_MODE": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION"}


@dataclass
class Server:
    port: int
    process: psutil.Popen
    ready_after: float
    key: str = "none"

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    @property
    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])

    @property
    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6


@contextmanager
def _running(command: list, port: int, probe: str, variables: dict[str, str], key: str = "none") -> Iterator[Server]:
    with TemporaryFile() as log:
        started = time.perf_counter()
        process = psutil.Popen(list(map(str, command)), env=_environment() | variables, stdout=log, stderr=log)
        try:
            while not answers(port, probe):
                if process.poll() is not None or time.perf_counter() - started > _START_SECONDS:
                    raise SystemExit(f"{command[:3]} did not start.")
                time.sleep(0.01)
            yield Server(port, process, time.perf_counter() - started, key)
        except BaseException:
            log.seek(0)
            sys.stderr.writelines([line.decode() for line in log if b'"level": "info"' not in line][-20:])
            raise
        finally:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
                psutil.wait_procs([process], timeout=10)
                process.kill()


def _environment() -> dict[str, str]:
    """With a cache of bytecode, as any installation has after its first start."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def answers(port: int, path: str) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()


def upstream() -> AbstractContextManager[Server]:
    port = free_port()
    return _running([sys.executable, "-m", "benchmarks.gateway.upstream", port], port, "/", {})


def givens(upstream: Server, database: str, key: str = "none", **settings: object) -> AbstractContextManager[Server]:
    port = free_port()
    # The rate limit stays on, so that its cost is counted, but out of reach.
    defaults = {"analyst_model": "analyst", "requests_per_minute": 10**7}
    given = defaults | {"upstream": f"{upstream.url}/v1", "database": database, "port": port} | settings
    variables = {f"GIVENS_{name.upper()}": str(value) for name, value in given.items()}
    return _running([sys.executable, "-m", "givens", "serve"], port, "/readyz", variables, key)


def access_key(database: str) -> str:
    command = [sys.executable, "-m", "givens", "keys", "create", "--role", "admin", "--database", database]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def install_litellm(version: str, folder: Path) -> None:
    """Its proxy needs many packages that Givens does not, some at other versions."""

    def uv(*arguments: object) -> bool:
        return subprocess.run(["uv", "--quiet", "--no-config", *arguments], check=False).returncode == 0

    uv("venv", "--allow-existing", "--python", sys.executable, folder)
    install = ("pip", "install", "--python", folder / "bin/python", f"litellm[proxy]=={version}")
    if not uv(*install):
        print("Trying again with whichever releases of its companion packages the index has.", file=sys.stderr)
        (folder / "companions.txt").write_text("litellm-proxy\nlitellm-proxy-extras\nlitellm-enterprise\n")
        if not uv(*install, "--overrides", folder / "companions.txt"):
            raise SystemExit(f"Cannot install LiteLLM's proxy {version}. Name another release with --litellm.")


def litellm(upstream: Server, folder: Path) -> AbstractContextManager[Server]:
    """Its cheapest form: one model, a master key, and no database, callbacks or access log."""
    port, key = free_port(), f"sk-{secrets.token_hex(16)}"
    # A name that is in its price list, so that it takes its usual path.
    model = {"model": "openai/gpt-4o-mini", "api_base": f"{upstream.url}/v1", "api_key": "none"}
    config = {"model_list": [{"model_name": "model", "litellm_params": model}], "general_settings": {"master_key": key}}
    (folder / "config.yaml").write_text(json.dumps(config))
    command = [folder / "bin/litellm", "--config", folder / "config.yaml", "--host", "127.0.0.1", "--port", port]
    return _running(
        [*command, "--num_workers", 1], port, "/health/liveliness", _OFFLINE | {"LITELLM_LOG": "ERROR"}, key
    )
