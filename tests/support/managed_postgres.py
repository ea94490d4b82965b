"""Postgres as hosting services run it: only over TLS, with a password, and behind PgBouncer."""

import asyncio
import shutil
import socket
import subprocess
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest
from yarl import URL

from tests.support.databases import SERVER_USER, free_port, running_postgres
from tests.support.operations import until

USER, PASSWORD = "postgres.abcdefgh", "p@ss/w#rd%"


def make_certificate(folder, name):
    """It signs itself, so it is its own authority."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-subj", "/CN=localhost", "-days", "2", "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


@contextmanager
def postgres_with_tls():
    """Yields the server and its certificate."""
    with running_postgres() as server:
        with psycopg.connect(server.url(), autocommit=True) as admin:
            admin.execute(f"CREATE ROLE \"{USER}\" LOGIN PASSWORD '{PASSWORD}'")
            admin.execute(f'ALTER DATABASE postgres OWNER TO "{USER}"')
        server.stop()
        certificate, key = make_certificate(server.data, "server")
        if SERVER_USER:
            shutil.chown(key, SERVER_USER)
        (server.data / "postgresql.auto.conf").write_text("ssl = on\n")
        (server.data / "pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 scram-sha-256\n")
        server.start()
        yield server, certificate


@asynccontextmanager
async def pgbouncer(url, backends):
    """In transaction mode. Yields the URL that leads through it."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if program is None:
        pytest.skip("needs PgBouncer")
    target, port = URL(url), free_port()

    async def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with TemporaryDirectory(prefix="givens-pgbouncer-") as folder:
        config = _configure(Path(folder), target, port, backends)
        process = await asyncio.create_subprocess_exec(program, "--quiet", config, user=SERVER_USER)
        try:
            await until(listens)
            yield str(target.with_port(port))
        finally:
            process.kill()
            await process.wait()


def _configure(folder, target, port, backends):
    folder.chmod(0o755)
    (folder / "pgbouncer.ini").write_text(f"""
[databases]
{target.name} = host={target.host} port={target.port} user={target.user}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {backends}
server_round_robin = 1
""")
    return folder / "pgbouncer.ini"
