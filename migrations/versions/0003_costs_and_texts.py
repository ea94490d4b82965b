"""Reminders, breaches and the bill's sums; the analyst's budget; long texts stored once; keywords for search."""

import re
import unicodedata

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

SUMS = (
    "answer_prompt", "answer_cached", "answer_completion", "direct_prompt",
    "analyst_calls", "analyst_cached", "analyst_completion",
)  # fmt: skip
BATCH = 5000


def add(
    table: str, kind: type[sa.types.TypeEngine], *names: str, default: str | sa.ClauseElement | None = None
) -> None:
    for name in names:
        op.add_column(table, sa.Column(name, kind, nullable=default is None, server_default=default))


def upgrade() -> None:
    add("sessions", sa.Integer, "reminders", default="0")
    add("sessions", sa.Text, "keywords", default="")
    add("commits", sa.LargeBinary, "texts")
    add("turns", sa.Integer, *SUMS, default="0")
    add("turns", sa.Boolean, "reminded", "waited", default=sa.false())
    add("turns", sa.Boolean, "broke")
    add("turns", sa.Text, "routed_to", "analyst_model", "breaches", "degraded", "failure")
    add("tallies", sa.Text, "routed_to", "analyst_model")
    add("tallies", sa.Double, "reminded", "waited", "checked", "broke", "answers", "direct_calls", *SUMS, default="0")
    op.create_table(
        "analyst_spending",
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("payer", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("tokens", "dollars", "at")),
    )
    fill_bills()
    op.drop_index("sessions_by_time", "sessions")
    fill_keywords()
    create_indexes()


def create_indexes() -> None:
    op.create_index("sessions_by_time", "sessions", ["tenant", "updated_at", "pk", "owner", "turns"])
    asking = "action = 'block' AND mode = 'enforce' AND counts_action"
    fits = "octet_length(coalesce(questions, '') || model || coalesce(profile, '') || tenant) < 2500"
    op.create_index(
        "turns_asking",
        "turns",
        ["tenant", "at", "owner", "model", "profile", "needless", "questions"],
        sqlite_where=sa.text(asking),
        postgresql_where=sa.text(f"{asking} AND {fits}"),
    )
    for name, where in (("sampled", "sampled"), ("broke", "broke"), ("failed", "failure IS NOT NULL")):
        condition = sa.text(where)
        op.create_index(f"turns_{name}", "turns", ["tenant", "at"], sqlite_where=condition, postgresql_where=condition)


def fill_bills() -> None:
    """From each record's own JSON. Every hour is then summed again."""
    sqlite = op.get_context().dialect.name == "sqlite"

    def field(path: str, pattern: str) -> str:
        # Postgres's JSON functions refuse a text that holds an escaped NUL.
        return f"json_extract(detail, '$.{path}')" if sqlite else f"substring(detail from '{pattern}')"

    def reported(name: str) -> str:
        number = field(f"tokens.{name}", f'"tokens":[{{][^}}]*"{name}":([0-9]{{1,8}})[,}}]')
        return f"CAST({number} AS INTEGER)"

    failed = f"""{field("outcome", '"outcome":"([a-z_]+)"')} = 'failed'"""
    sent = "CASE WHEN mode = 'enforce' THEN tokens_sent ELSE tokens_received END"
    prompt = f"coalesce(nullif({reported('prompt')}, 0), {sent})"
    op.get_bind().exec_driver_sql(
        f"""UPDATE turns SET answer_prompt = {prompt}, answer_completion = coalesce({reported("completion")}, 0),
        direct_prompt = coalesce(round(1.0 * {prompt} * tokens_received / nullif({sent}, 0)), tokens_received),
        routed_to = {field("routed_to", '"routed_to":"([^"]+)"')}
        WHERE NOT {failed}"""
    )
    for statement in ("DELETE FROM stale_hours", "DELETE FROM tallies", "UPDATE tallied SET until = 0"):
        op.execute(statement)


def fill_keywords() -> None:
    connection, last = op.get_bind(), 0
    batch = sa.text(f"SELECT pk, id, title FROM sessions WHERE pk > :last ORDER BY pk LIMIT {BATCH}")
    while rows := connection.execute(batch, {"last": last}).all():
        changes = [{"pk": pk, "words": folded(f"{name}\n{title}")} for pk, name, title in rows]
        connection.execute(sa.text("UPDATE sessions SET keywords = :words WHERE pk = :pk"), changes)
        last = rows[-1].pk


def folded(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
