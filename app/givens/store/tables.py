"""The tables. Whatever can hold a user's text is JSON in a text column, where NUL and lone surrogates are escaped."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)

metadata = MetaData()

# SQLite only counts up by itself in a column that is declared INTEGER.
_KEY = BigInteger().with_variant(Integer, "sqlite")


def _session() -> Column[int]:
    return Column("session", _KEY, ForeignKey("sessions.pk", ondelete="CASCADE"), primary_key=True, autoincrement=False)


def _partial(name: str, condition: str) -> Index:
    return Index(name, "tenant", "at", sqlite_where=text(condition), postgresql_where=text(condition))


# A query must hold one of these word for word if SQLite is to use its index.
IS_BLOCK = "action = 'block'"
IS_RARE = "(counts_degraded OR sampled OR needless OR assumptions_withdrawn > 0 OR action = 'recap')"
IS_SAMPLE = "sampled"
IS_BREACH = "broke"
IS_UNMET = "unmet IS NOT NULL"
IS_FAILURE = "failure IS NOT NULL"
IS_ASKING = "action = 'block' AND mode = 'enforce' AND counts_action"
# Postgres refuses a row that would not fit in one of its indexes.
FITS_INDEX = "octet_length(coalesce(questions, '') || model || coalesce(profile, '') || tenant) < 2500"

_REPAIRS = (
    "measured", "unmet_before", "unmet_after", "second_tries", "repaired",
    "repair_prompt", "repair_cached", "repair_completion",
)  # fmt: skip
_BILLED = (
    "answer_prompt", "answer_cached", "answer_completion", "direct_prompt",
    "analyst_calls", "analyst_cached", "analyst_completion",
)  # fmt: skip

sessions = Table(
    "sessions",
    metadata,
    Column("pk", _KEY, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("title", Text, nullable=False, server_default=""),
    Column("keywords", Text, nullable=False, server_default=""),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    *(
        Column(name, Integer, nullable=False, server_default="0")
        for name in ("turns", "blocks", "restarts", "degraded", "reminders")
    ),
    # The session that it was branched from.
    Column("origin", BigInteger),
    # The first that is missing. Empty once all are there, and null if it has no fields.
    Column("missing_field", Text),
    Index("sessions_by_origin", "origin"),
    Index("sessions_by_id", "tenant", "id", "owner", unique=True),
    # With the last two, sessions are counted from the index alone.
    Index("sessions_by_time", "tenant", "updated_at", "pk", "owner", "turns"),
    # The key of an erased session is never given out again, so no cache can mistake one for the other.
    sqlite_autoincrement=True,
)

commits = Table(
    "commits",
    metadata,
    _session(),
    # The version that the writer started from. Two writers cannot both insert it, which is the version check.
    Column("base", Integer, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("events", Text, nullable=False),
    # The ends of prompts that no earlier request of the session had: see `chains.py`.
    Column("links", Text),
    # The long texts that this commit was the first to hold: see `texts.py`.
    Column("texts", LargeBinary),
)

snapshots = Table(
    "snapshots",
    metadata,
    _session(),
    Column("version", Integer, nullable=False),
    Column("state", Text, nullable=False),
)

turns = Table(
    "turns",
    metadata,
    _session(),
    Column("seq", Integer, primary_key=True, autoincrement=False),
    Column("tenant", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("mode", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("profile", Text),
    # Whether this request is the first of its turn, the first with its action, and the first to be degraded.
    *(Column(name, Boolean, nullable=False) for name in ("counts_turn", "counts_action", "counts_degraded")),
    *(Column(name, Integer, nullable=False) for name in ("tokens_received", "tokens_sent", "tokens_analyst")),
    Column("added_ms", Double, nullable=False),
    Column("detail", Text, nullable=False),
    Column("node", Integer, nullable=False, server_default="0"),
    # One to a line, cut short and made printable.
    Column("questions", Text),
    # How this request ended the blocks before it. A trigger copies that into their `ending`.
    Column("settles", Text),
    Column("ending", Text),
    Column("assumptions_withdrawn", Integer, nullable=False, server_default="0"),
    *(Column(name, Boolean, nullable=False, server_default=false()) for name in ("sampled", "needless")),
    *(Column(name, Boolean, nullable=False, server_default=false()) for name in ("reminded", "waited")),
    *(Column(name, Integer, nullable=False, server_default="0") for name in (*_BILLED, *_REPAIRS)),
    # The conditions that the first try failed, as `questions` are kept.
    Column("unmet", Text),
    # Null until the reply has been checked.
    Column("broke", Boolean),
    *(Column(name, Text) for name in ("routed_to", "analyst_model", "breaches", "degraded", "failure")),
    Index("turns_by_time", "at"),
    _partial("turns_blocked", IS_BLOCK),
    _partial("turns_rare", IS_RARE),
    _partial("turns_sampled", IS_SAMPLE),
    _partial("turns_broke", IS_BREACH),
    _partial("turns_unmet", IS_UNMET),
    _partial("turns_failed", IS_FAILURE),
    # The commonest questions are counted from this alone, in place of a page of the table for each block.
    Index(
        "turns_asking",
        *("tenant", "at", "owner", "model", "profile", "needless", "questions"),
        sqlite_where=text(IS_ASKING),
        postgresql_where=text(f"{IS_ASKING} AND {FITS_INDEX}"),
    ),
)

LATENCY_BOUNDS = (2, 5, 10, 25, 50, 100, 250, 500, 750, 1000, 1500, 2500, 5000, 10_000, 30_000)
"""In milliseconds."""
BILL_COUNTS = ("answers", "direct_calls", "tokens_analyst", *_BILLED)
COUNTS = (
    "requests", "turns", "actions", "degraded", "answered", "waived", "abandoned", "needless", "assumptions_withdrawn",
    "reminded", "waited", "checked", "broke", "tokens_received", "tokens_sent", *BILL_COUNTS, *_REPAIRS,
    "added_us", *(f"within_{bound}" for bound in LATENCY_BOUNDS),
)  # fmt: skip

# Sums of `turns` for each hour and day that is over: see `tallies.py`. They hold no user's text.
tallies = Table(
    "tallies",
    metadata,
    *(Column(name, BigInteger, nullable=False) for name in ("span", "start")),
    *(Column(name, Text, nullable=False) for name in ("tenant", "owner", "mode", "action", "reason", "model")),
    *(Column(name, Text) for name in ("profile", "routed_to", "analyst_model")),
    *(Column(name, Double, nullable=False) for name in COUNTS),
    Index("tallies_by_time", "span", "start"),
)

# One row: every hour before `until` is in `tallies`.
tallied = Table("tallied", metadata, Column("until", BigInteger, nullable=False))

# Triggers add a row here whenever a turn that may have been tallied is added, changed or erased.
stale_hours = Table("stale_hours", metadata, Column("start", BigInteger, nullable=False))

analyst_spending = Table(
    "analyst_spending",
    metadata,
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("payer", Text, primary_key=True),
    *(Column(name, Double, nullable=False) for name in ("tokens", "dollars", "at")),
)

anchors = Table(
    "anchors",
    metadata,
    Column("key", Text, primary_key=True),
    Column("session", _KEY, ForeignKey("sessions.pk", ondelete="SET NULL")),
    Column("node", Integer),
    Column("shared", Boolean, nullable=False),
    Index("anchors_by_session", "session"),
)

tokens = Table(
    "tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("session", _KEY, ForeignKey("sessions.pk", ondelete="CASCADE"), nullable=False),
    Column("role", Text, nullable=False),
    Column("access_key", Text),
    Column("expires", Double, nullable=False),
    Index("tokens_by_session", "session"),
)

# The webhooks that have yet to be delivered.
outbox = Table(
    "outbox",
    metadata,
    Column("id", Text, primary_key=True),
    Column("session", _KEY, ForeignKey("sessions.pk", ondelete="CASCADE"), nullable=False),
    *(Column(name, Text, nullable=False) for name in ("receiver", "payload")),
    *(Column(name, Double, nullable=False) for name in ("created_at", "due_at")),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("failure", Text),
    Index("outbox_by_session", "session"),
    Index("outbox_by_time", "receiver", "due_at"),
)
