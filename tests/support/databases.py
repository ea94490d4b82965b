"""An empty database for each test: SQLite, or Postgres on a server that the test run starts for itself."""

import asyncio
import os
import secrets
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest
from yarl import URL

# Postgres and PgBouncer refuse to run as root.
SERVER_USER = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def postgres_programs():
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    return Path(found).parent if found else None


class Postgres:
    def __init__(self, programs, folder):
        self._programs, self._folder, self.port = programs, folder, free_port()
        self.data = Path(folder, "data")
        if SERVER_USER:
            shutil.chown(folder, SERVER_USER)
        self._run("initdb", "--auth=trust", "--username=givens", "--encoding=UTF8", "--no-sync")

    @property
    def pid(self):
        return int(Path(self._folder, "data/postmaster.pid").read_text().split()[0])

    def url(self, name="postgres"):
        return f"postgresql://givens@127.0.0.1:{self.port}/{name}"

    def start(self, fsync=False):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c fsync={'on' if fsync else 'off'}"
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._folder}/log", "--options", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate", check=False)

    async def new_database(self):
        name = f"test_{secrets.token_hex(6)}"
        connection = await psycopg.AsyncConnection.connect(self.url(), autocommit=True)
        await connection.execute(f"CREATE DATABASE {name}")
        await connection.close()
        return self.url(name)

    def _run(self, program, *arguments, check=True):
        command = [self._programs / program, "--pgdata", f"{self._folder}/data", *arguments]
        subprocess.run(command, user=SERVER_USER, cwd=self._folder, check=check, capture_output=True)


class Cable:
    """A way to one database that a test can break, while the server goes on for other tests."""

    def __init__(self, url):
        self._target, self._fault, self._ends = URL(url), None, []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._connect, "127.0.0.1", 0)
        self.url = str(self._target.with_port(self._server.sockets[0].getsockname()[1]))
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self._hang_up()

    def fail(self, fault):
        """`cut` closes every connection, and `silent` swallows what is sent."""
        self._fault = fault
        if fault == "cut":
            self._hang_up()

    def mend(self):
        self._fault = None
        self._hang_up()

    def _hang_up(self):
        while self._ends:
            self._ends.pop().transport.abort()

    async def _connect(self, near_in, near_out):
        if self._fault == "cut":
            near_out.transport.abort()
            return
        far_in, far_out = await asyncio.open_connection(self._target.host, self._target.port)
        self._ends += [near_out, far_out]
        await asyncio.gather(self._carry(near_in, far_out), self._carry(far_in, near_out))

    async def _carry(self, source, sink):
        with suppress(OSError):
            while data := await source.read(2**16):
                if not self._fault:
                    sink.write(data)
        sink.close()


@contextmanager
def running_postgres(fsync=False):
    programs = postgres_programs()
    if programs is None:
        pytest.skip("needs PostgreSQL's server programs")
    with TemporaryDirectory(prefix="givens-postgres-") as folder:
        server = Postgres(programs, folder)
        server.start(fsync)
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
async def database_url(request, tmp_path):
    """A test that takes it runs on both."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/givens.db"
    return await request.getfixturevalue("postgres").new_database()
