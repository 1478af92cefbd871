"""Alembic's entry point. `keirin.store.migrate` hands it a connection that holds the migration lock."""

from alembic import context

from keirin.store.tables import Row

context.configure(
    connection=context.config.attributes["connection"], target_metadata=Row.metadata, render_as_batch=True
)
with context.begin_transaction():
    context.run_migrations()
