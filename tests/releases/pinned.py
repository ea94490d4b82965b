"""A release's folder, which `pin.py` writes and the tests read.

For each kind of database, `KIND.xz` is one that the release wrote, and `KIND.json.xz` has its access keys,
what the release answered about it, and the next request of each session.
"""

import json
import lzma
import re
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import psycopg

from tests.support.databases import postgres_programs

_SQLITE = "sqlite:///"
# Commands for psql, and a setting that servers before version 17 refuse.
_NOT_PORTABLE = re.compile(rb"^(\\(un)?restrict |SET transaction_timeout ).*\n", re.MULTILINE)


@dataclass(frozen=True)
class Release:
    folder: Path

    def __str__(self):
        return self.folder.name

    def save(self, url, record):
        self._write(f"{_kind(url)}.xz", _dump(url))
        self._write(f"{_kind(url)}.json.xz", json.dumps(record, indent=1).encode())

    async def restore(self, url):
        """Fills an empty database, and returns the record that goes with it."""
        content = self._read(f"{_kind(url)}.xz")
        if _kind(url) == "sqlite":
            _file(url).write_bytes(content)
        else:
            connection = await psycopg.AsyncConnection.connect(url, autocommit=True)
            try:
                await connection.execute(content.decode())
            finally:
                await connection.close()
        return json.loads(self._read(f"{_kind(url)}.json.xz"))

    def _read(self, name):
        return lzma.decompress((self.folder / name).read_bytes())

    def _write(self, name, content):
        (self.folder / name).write_bytes(lzma.compress(content))


RELEASES = [Release(path.parent) for path in sorted(Path(__file__).parent.glob("*/postgres.json.xz"))]


def differences(released, now, at=""):
    """Where `now` lacks or changes something. An object may gain keys, but a list keeps its length and order."""
    if isinstance(released, dict) and isinstance(now, dict):
        for name, value in released.items():
            yield from differences(value, now[name], f"{at}.{name}") if name in now else [f"{at}.{name} is gone"]
    elif isinstance(released, list) and isinstance(now, list):
        if len(released) != len(now):
            yield f"{at} had {len(released)} entries, and has {len(now)}"
        for index, pair in enumerate(zip(released, now, strict=False)):
            yield from differences(*pair, f"{at}[{index}]")
    elif released != now or isinstance(released, bool) != isinstance(now, bool):
        yield f"{at} was {released!r}, and is {now!r}"


def _kind(url):
    return "sqlite" if url.startswith(_SQLITE) else "postgres"


def _file(url):
    return Path(url.removeprefix(_SQLITE))


def _dump(url):
    if _kind(url) == "sqlite":
        with closing(sqlite3.connect(_file(url))) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return _file(url).read_bytes()
    # Only some of the programs may be linked into the PATH.
    pg_dump = (postgres_programs() / "pg_ctl").resolve().with_name("pg_dump")
    command = [pg_dump, "--inserts", "--no-owner", "--no-privileges", "--encoding=UTF8", url]
    return _NOT_PORTABLE.sub(b"", subprocess.run(command, check=True, capture_output=True).stdout)
