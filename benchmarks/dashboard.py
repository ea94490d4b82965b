"""How long the dashboard's pages take with many turns in Postgres.

    uv run python -m benchmarks.dashboard [--turns 1000000] [--database URL]

It fills an empty database with generated rows, runs `givens serve` on it, and fetches each page over HTTP. Given a
database that it has filled before, it only measures.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import urlopen

import psycopg

from benchmarks.gateway.servers import answers
from givens.bootstrap import migrate
from givens.settings import load_settings
from givens.store.database import Database
from givens.store.reports import SqlReports
from tests.support.databases import Postgres, free_port, running_postgres

PAGES = (
    "/",
    "/?range=7d",
    "/?range=30d",
    "/?range=1y",
    "/?range=30d&model=gpt-4o",
    "/api/stats",
    "/sessions",
    "/sessions?range=30d&mode=enforce&action=block",
    "/sessions?range=30d&mode=enforce&ending=abandoned",
    "/sessions?range=30d&mark=needless",
    "/sessions?q=no+such+goal",
    "/sessions?range=30d&question=Never+asked",
    "/sessions?range=30d&model=never-used",
)
COLD_PAGES = ("/", "/?range=7d", "/?range=30d", "/api/stats")
TURNS_PER_SESSION = 5

# Thirty days, busiest at noon.
SESSIONS = """
INSERT INTO sessions (tenant, owner, id, title, created_at, updated_at, turns)
SELECT 'default', 'owner-' || n % 2, 'chat-' || left(md5(n::text), 12),
       (ARRAY['Plan a week in Portugal for a family', 'Refund for a parcel that came damaged',
              'Write a query for monthly active users', 'Compare two mortgage offers', 'Draft a notice to a landlord',
              'Move a dentist appointment', 'Size a heat pump for an old house'])[1 + n % 7],
       at, at + 150, 5
FROM (SELECT row_number() OVER (ORDER BY at) AS n, at FROM (
      SELECT $2::bigint - 300 - ($2 % 86400 + 86400 - second) % 86400 - 86400 * floor(30 * random()) AS at
      FROM (SELECT (43200 * (random() + random()) * 1.3 - 13000)::bigint % 86400 AS second
            FROM generate_series(1, $1)) AS seconds) AS moments) AS numbered
ORDER BY n
"""
# Every second question is unique, as found ones tend to be.
TURNS = """
INSERT INTO turns (session, seq, node, tenant, owner, at, mode, action, reason, model, profile, counts_turn,
                   counts_action, counts_degraded, tokens_received, tokens_sent, tokens_analyst, added_ms, detail,
                   questions, ending, needless, assumptions_withdrawn, analyst_model, analyst_calls, answer_prompt,
                   answer_completion, direct_prompt, reminded, waited, broke, failure)
SELECT pk, 2 * n, 2 * n - 1, tenant, owner, created_at + 30 * n,
       CASE WHEN pk % 11 = 0 THEN 'shadow' ELSE 'enforce' END, action,
       CASE action WHEN 'block' THEN 'prerequisites' WHEN 'pass' THEN 'none'
            ELSE (ARRAY['new_condition', 'gate_opened', 'conflict', 'edit', 'turns', 'tokens'])[1 + floor(6 * b ^ 3)]
       END,
       (ARRAY['gpt-4o-mini', 'claude-sonnet', 'gpt-4o', 'llama3.1'])[1 + floor(4 * ((pk * 37 % 101) / 101.0) ^ 2)],
       (ARRAY[NULL, NULL, NULL, 'support', 'travel'])[1 + pk % 5], true, true, random() < 0.004,
       900 * n, CASE action WHEN 'block' THEN 0 WHEN 'restart' THEN 150 * n ELSE 640 * n END, 800 + 300 * b,
       250 + 900 * random() ^ 3, repeat('x', 600),
       CASE WHEN action <> 'block' THEN NULL WHEN pk % 2 = 0 THEN 'Which value is meant in case ' || pk || '?'
            ELSE (ARRAY['What is the order number?', 'Which dates are you travelling on?', 'How many people are going?',
                        'Which database do you use?', 'What is your budget?', 'Which account is this about?',
                        'Which city do you leave from?', 'When was the parcel delivered?', 'Who is the letter to?',
                        'What is the floor area?'])[1 + floor(10 * b ^ 2)] END,
       CASE WHEN action <> 'block' OR c > 0.9 THEN NULL WHEN c > 0.77 THEN 'waived' ELSE 'answered' END,
       action = 'block' AND random() < 0.03, (action = 'restart' AND c < 0.1)::int, 'gpt-4o-mini', 1,
       CASE action WHEN 'block' THEN 0 WHEN 'restart' THEN 150 * n ELSE 640 * n END, (action <> 'block')::int * 200,
       900 * n, action = 'pass' AND c < 0.1, action <> 'pass', CASE WHEN action <> 'block' THEN b < 0.03 END,
       CASE WHEN c < 0.002 THEN '"The analyst did not answer in time."' END
FROM (SELECT *, CASE WHEN a < 0.08 THEN 'block' WHEN a < 0.3 THEN 'restart' ELSE 'pass' END AS action
      FROM (SELECT *, random() AS a, random() AS b, random() AS c FROM sessions, generate_series(1, 5) AS n
            ORDER BY pk, n) AS drawn) AS decided
"""
COUNTERS = """
UPDATE sessions SET blocks = sums.blocks, restarts = sums.restarts, degraded = sums.degraded,
                    keywords = lower(id || ' ' || title)
FROM (SELECT session, count(*) FILTER (WHERE action = 'block') AS blocks,
             count(*) FILTER (WHERE action = 'restart') AS restarts, count(*) FILTER (WHERE counts_degraded) AS degraded
      FROM turns WHERE mode = 'enforce' GROUP BY session) AS sums
WHERE sums.session = pk
"""


async def fill(url: str, turns: int) -> None:
    await migrate(load_settings(database=url))
    connection = await psycopg.AsyncConnection.connect(url, autocommit=True, cursor_factory=psycopg.AsyncRawCursor)
    try:
        if await (await connection.execute("SELECT 1 FROM sessions LIMIT 1")).fetchone():
            return
        await connection.execute("SELECT setseed(0.5)")
        await connection.execute(SESSIONS, [turns // TURNS_PER_SESSION, int(time.time())])
        # Turns that arrive on time fire no trigger.
        await connection.execute(f"SET session_replication_role = replica; {TURNS}; {COUNTERS}")
        await connection.execute("UPDATE tallied SET until = 0")
        database, started = Database(url), time.perf_counter()
        await connection.execute("ANALYZE")
        await SqlReports(database).catch_up()
        print(f"Summing every hour from nothing took {time.perf_counter() - started:.1f} s.")
        await database.close()
        await connection.execute("VACUUM ANALYZE")
    finally:
        await connection.close()


@contextmanager
def serving(url: str) -> Iterator[str]:
    port = free_port()
    command = [sys.executable, "-m", "givens", "serve", "--port", str(port), "--database", url]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not answers(port, "/readyz"):
                if server.poll() is not None:
                    raise SystemExit("The proxy did not start.")
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def fetch(address: str) -> float:
    started = time.perf_counter()
    with urlopen(address) as response:
        response.read()
    return 1000 * (time.perf_counter() - started)


def measure(url: str, repeats: int) -> None:
    with serving(url) as root:
        print("| Page | First, ms | Median, ms | Slowest, ms |\n|---|--:|--:|--:|")
        for path in PAGES:
            times = [fetch(root + path) for _ in range(repeats)]
            print(f"| `{path}` | {times[0]:.0f} | {statistics.median(times):.0f} | {max(times):.0f} |", flush=True)
        with urlopen(f"{root}/api/stats") as response:
            stats = json.load(response)
    print(f"{stats['turns']:,} turns in {stats['sessions']:,} sessions; {repeats} fetches of each page.")


def chill(postgres: Postgres) -> None:
    """As after a reboot: the last hour is not summed yet, and none of the data is in memory."""
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute("INSERT INTO stale_hours SELECT until - 3600 FROM tallied")
        connection.execute("CHECKPOINT")
    postgres.stop()
    for file in filter(Path.is_file, (postgres.data / "base").rglob("*")):
        with file.open("rb") as opened:
            os.fsync(opened)
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    postgres.start()


def measure_cold(postgres: Postgres, repeats: int) -> None:
    def first_fetch(path: str) -> float:
        chill(postgres)
        with serving(postgres.url()) as root:
            return fetch(root + path)

    print("| Page, cold | Median, ms | Slowest, ms |\n|---|--:|--:|")
    for path in COLD_PAGES:
        times = [first_fetch(path) for _ in range(repeats)]
        print(f"| `{path}` | {statistics.median(times):.0f} | {max(times):.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument("--cold-repeats", type=int, default=3)
    parser.add_argument("--database", help="By default, a Postgres server is started, tried cold too, and thrown away.")
    options = parser.parse_args()
    with ExitStack() as stack:
        postgres = None if options.database else stack.enter_context(running_postgres())
        url = options.database or postgres.url()
        asyncio.run(fill(url, options.turns))
        measure(url, options.repeats)
        if postgres:
            measure_cold(postgres, options.cold_repeats)


if __name__ == "__main__":
    main()
