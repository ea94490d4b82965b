"""The session that each was branched from."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("sessions", sa.Column("origin", sa.BigInteger))
    op.create_index("sessions_by_origin", "sessions", ["origin"])


def downgrade() -> None:
    op.drop_index("sessions_by_origin", "sessions")
    op.drop_column("sessions", "origin")
