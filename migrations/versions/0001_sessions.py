"""Sessions, their logs and snapshots, turn records, and the hashes by which a session is found."""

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
    )
    op.create_index("turns_by_time", "turns", ["tenant", "at"])
    op.create_table(
        "anchors",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("session", KEY, sa.ForeignKey("sessions.pk", ondelete="SET NULL")),
        sa.Column("node", sa.Integer),
        *required(sa.Boolean, "shared"),
    )
    op.create_index("anchors_by_session", "anchors", ["session"])
