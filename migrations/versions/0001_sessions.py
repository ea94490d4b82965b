"""Sessions, their logs and snapshots, turn records, their sums, and the hashes by which a session is found."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def session() -> sa.Column[int]:
    owner = sa.ForeignKey("sessions.pk", ondelete="CASCADE")
    return sa.Column("session", KEY, owner, primary_key=True, autoincrement=False)


def required(kind: type[sa.types.TypeEngine], *names: str, default: str | None = None) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False, server_default=default) for name in names]


def upgrade() -> None:
    op.create_table(
        "sessions",
        sa.Column("pk", KEY, primary_key=True),
        *required(sa.Text, "tenant", "owner", "id"),
        *required(sa.Text, "title", default=""),
        *required(sa.Double, "created_at", "updated_at"),
        *required(sa.Integer, "turns", "blocks", "restarts", "degraded", default="0"),
        sqlite_autoincrement=True,
    )
    op.create_index("sessions_by_id", "sessions", ["tenant", "id", "owner"], unique=True)
    op.create_index("sessions_by_time", "sessions", ["tenant", "updated_at", "pk"])
    op.create_table(
        "commits",
        session(),
        sa.Column("base", sa.Integer, primary_key=True, autoincrement=False),
        *required(sa.Double, "at"),
        *required(sa.Text, "events"),
        sa.Column("links", sa.Text),
    )
    op.create_table("snapshots", session(), *required(sa.Integer, "version"), *required(sa.Text, "state"))
    op.create_table(
        "turns",
        session(),
        sa.Column("seq", sa.Integer, primary_key=True, autoincrement=False),
        *required(sa.Text, "tenant", "owner", "mode", "action", "reason", "model", "detail"),
        sa.Column("profile", sa.Text),
        *required(sa.Double, "at", "added_ms"),
        *required(sa.Boolean, "counts_turn", "counts_action", "counts_degraded"),
        *required(sa.Integer, "tokens_received", "tokens_sent", "tokens_analyst"),
        *required(sa.Integer, "node", "assumptions_withdrawn", default="0"),
        *(sa.Column(name, sa.Text) for name in ("questions", "settles", "ending")),
        *(sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()) for name in ("sampled", "needless")),
    )
    op.create_index("turns_by_time", "turns", ["at"])
    rare = "(counts_degraded OR sampled OR needless OR assumptions_withdrawn > 0 OR action = 'recap')"
    for name, where in (("turns_blocked", sa.text("action = 'block'")), ("turns_rare", sa.text(rare))):
        op.create_index(name, "turns", ["tenant", "at"], sqlite_where=where, postgresql_where=where)
    op.create_table(
        "anchors",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("session", KEY, sa.ForeignKey("sessions.pk", ondelete="SET NULL")),
        sa.Column("node", sa.Integer),
        *required(sa.Boolean, "shared"),
    )
    op.create_index("anchors_by_session", "anchors", ["session"])
    create_tallies()
    create_triggers()


def create_tallies() -> None:
    bounds = (2, 5, 10, 25, 50, 100, 250, 500, 750, 1000, 1500, 2500, 5000, 10_000, 30_000)
    op.create_table(
        "tallies",
        *required(sa.BigInteger, "span", "start"),
        *required(sa.Text, "tenant", "owner", "mode", "action", "reason", "model"),
        sa.Column("profile", sa.Text),
        *required(sa.Double, "requests", "turns", "actions", "degraded", "answered", "waived", "abandoned", "needless"),
        *required(sa.Double, "assumptions_withdrawn", "tokens_received", "tokens_sent", "tokens_analyst", "added_us"),
        *required(sa.Double, *(f"within_{bound}" for bound in bounds)),
    )
    op.create_index("tallies_by_time", "tallies", ["span", "start"])
    op.create_table("stale_hours", *required(sa.BigInteger, "start"))
    op.create_table("tallied", *required(sa.BigInteger, "until"))
    op.execute("INSERT INTO tallied VALUES (0)")


def create_triggers() -> None:
    """None of them fires for an ordinary turn."""
    sqlite = op.get_context().dialect.name == "sqlite"
    now = "strftime('%s', 'now')" if sqlite else "date_part('epoch', now())"

    def trigger(name: str, event: str, when: str, statement: str) -> None:
        head = f"CREATE TRIGGER {name} AFTER {event} ON turns FOR EACH ROW WHEN ({when})"
        if sqlite:
            op.execute(f"{head} BEGIN {statement}; END")
        else:
            body = f"$$ BEGIN {statement}; RETURN NULL; END $$"
            op.execute(f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS {body}")
            op.execute(f"{head} EXECUTE FUNCTION {name}()")

    trigger(
        "turns_settle",
        "INSERT",
        "NEW.settles IS NOT NULL",
        "UPDATE turns SET ending = NEW.settles"
        " WHERE session = NEW.session AND seq < NEW.seq AND action = 'block' AND mode = NEW.mode AND ending IS NULL",
    )
    # An hour is tallied 30 minutes after its end at the earliest, so 10 minutes leaves room for clocks that differ.
    for event, row in (("INSERT", "NEW"), ("UPDATE", "OLD"), ("DELETE", "OLD")):
        hour = f"CAST({row}.at / 3600 AS INTEGER)" if sqlite else f"floor({row}.at / 3600)"
        note = f"INSERT INTO stale_hours VALUES ({hour} * 3600)"
        trigger(f"turns_late_{event.lower()}", event, f"{row}.at < {now} - 600", note)
