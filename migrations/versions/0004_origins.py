"""The session that each was branched from; checks and repairs."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

REPAIRS = (
    "measured", "unmet_before", "unmet_after", "second_tries", "repaired",
    "repair_prompt", "repair_cached", "repair_completion",
)  # fmt: skip


def upgrade() -> None:
    op.add_column("sessions", sa.Column("origin", sa.BigInteger))
    op.create_index("sessions_by_origin", "sessions", ["origin"])
    for name in REPAIRS:
        op.add_column("turns", sa.Column(name, sa.Integer, nullable=False, server_default="0"))
        op.add_column("tallies", sa.Column(name, sa.Double, nullable=False, server_default="0"))
    op.add_column("turns", sa.Column("unmet", sa.Text))
    unmet = sa.text("unmet IS NOT NULL")
    op.create_index("turns_unmet", "turns", ["tenant", "at"], sqlite_where=unmet, postgresql_where=unmet)


def downgrade() -> None:
    op.drop_index("turns_unmet", "turns")
    op.drop_column("turns", "unmet")
    for name in REPAIRS:
        op.drop_column("turns", name)
        op.drop_column("tallies", name)
    op.drop_index("sessions_by_origin", "sessions")
    op.drop_column("sessions", "origin")
