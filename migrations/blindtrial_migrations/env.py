"""Alembic's entry point. The server hands over a connection that is inside a transaction."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    # SQLite alters a table only by copying it.
    render_as_batch=True,
    **context.config.attributes.get("options", {}),
)
with context.begin_transaction():
    context.run_migrations()
