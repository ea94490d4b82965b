"""Alembic's entry point. `givens.store.schema` hands over a connection that is already in a transaction."""

from alembic import context

from givens.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
with context.begin_transaction():
    context.run_migrations()
