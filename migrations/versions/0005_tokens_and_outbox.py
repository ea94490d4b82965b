"""Each session's first missing field; sessions' tokens; webhooks that wait."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def session() -> sa.Column:
    key = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    return sa.Column("session", key, sa.ForeignKey("sessions.pk", ondelete="CASCADE"), nullable=False)


def upgrade() -> None:
    op.add_column("sessions", sa.Column("missing_field", sa.Text))
    op.create_table(
        "tokens",
        sa.Column("hash", sa.Text, primary_key=True),
        session(),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("access_key", sa.Text),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_index("tokens_by_session", "tokens", ["session"])
    op.create_table(
        "outbox",
        sa.Column("id", sa.Text, primary_key=True),
        session(),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("receiver", "payload")),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("created_at", "due_at")),
        sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
        sa.Column("failure", sa.Text),
    )
    op.create_index("outbox_by_session", "outbox", ["session"])
    op.create_index("outbox_by_time", "outbox", ["receiver", "due_at"])


def downgrade() -> None:
    op.drop_table("outbox")
    op.drop_table("tokens")
    op.drop_column("sessions", "missing_field")
