"""Alembic's entry point. `Database.open` hands it a connection inside a transaction."""

from alembic import context

from spine_db.tables import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,
)
context.run_migrations()
