"""Connect to Postgres. libpq reads the options in the URL, so what a hosting service hands out works as it is."""

import ssl
from pathlib import Path
from typing import Any

from sqlalchemy import URL

# Supabase's URLs carry hints for Prisma and for its own pooler.
_NOT_FOR_LIBPQ = ("pgbouncer", "supa", "connection_limit", "pool_timeout")
_FILES = ("sslrootcert", "sslcert", "sslkey", "passfile")
_PREPARE_AFTER = 2


def psycopg_url(url: URL) -> URL:
    query = {name.lower(): value for name, value in url.query.items() if name.lower() not in _NOT_FOR_LIBPQ}
    if mode := query.pop("ssl", None):
        query.setdefault("sslmode", {"true": "require", "false": "disable"}.get(str(mode), mode))
    if query.get("sslrootcert") == "system" and (bundle := ssl.get_default_verify_paths().cafile):
        # The driver brings its own OpenSSL, which looks for the system's certificates where it was built.
        query |= {"sslrootcert": bundle, "sslmode": "verify-full"}
    query |= {name: str(Path(str(query[name])).expanduser()) for name in _FILES if name in query}
    return url.set(drivername="postgresql+psycopg", query={"client_encoding": "utf8"} | query)


def configure_postgres(connection: Any, _: object) -> None:
    """Statements are prepared only on a direct connection: a pooler may give each transaction to another backend.

    A pooler shows itself by making up the process id that it announces.
    """
    driver, cursor = connection.driver_connection, connection.cursor()
    driver.prepare_threshold = None
    cursor.execute("SELECT pg_backend_pid()")
    if cursor.fetchone()[0] == driver.info.backend_pid:
        driver.prepare_threshold = _PREPARE_AFTER
    cursor.close()
