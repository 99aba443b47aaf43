"""Connections and transactions that behave alike on SQLite and on PostgreSQL.

Writers take turns. SQLite makes them, and on PostgreSQL one advisory lock does, so that no change
of state has to reason about another in progress. Keep a write short, and do no slow work in one.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.orm import Session

REVISION = "0001"  # of the newest migration; knowing it spares most starts the import of Alembic
MIGRATIONS = Path(__file__).parent / "migrations"

# The time-out frees the lock if its holder's machine freezes or drops off the network.
_TAKE_TURN = text(
    "SELECT set_config('idle_in_transaction_session_timeout', '60s', true),"
    " pg_advisory_xact_lock(7370696)"
)


class DatabaseUnusable(Exception):
    """The database cannot be reached, or its tables belong to a later version."""


class Database:
    def __init__(self, url: str) -> None:
        try:
            self.url = make_url(url)
        except (ArgumentError, ValueError):
            raise DatabaseUnusable("The database URL is not well formed.") from None
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = sqlite_engine(self.url) if self.is_sqlite else _postgresql_engine(self.url)

    @classmethod
    def open(cls, url: str) -> "Database":
        """Connect, and create or upgrade the tables. Any number of processes may do so at once."""
        database = cls(url)
        try:
            database._migrate()
        except DBAPIError as error:
            cause = str(error.orig).splitlines()[0]
            raise DatabaseUnusable(f"Cannot use the database {database.url}: {cause}.") from None
        return database

    @contextmanager
    def read(self) -> Iterator[Session]:
        """A session that waits for no writer."""
        with Session(self.engine, autoflush=False) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction, alone among writers, that commits unless the block raises."""
        with Session(self.engine, expire_on_commit=False) as session, session.begin():
            session.execute(text("BEGIN IMMEDIATE") if self.is_sqlite else _TAKE_TURN)
            yield session

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        with self.read() as session:
            if inspect(session.connection()).has_table("alembic_version") and (
                session.scalar(text("SELECT version_num FROM alembic_version")) == REVISION
            ):
                return

        from alembic import command, config, util

        with self.write() as session:  # one transaction: a failed upgrade changes nothing
            alembic = config.Config(attributes={"connection": session.connection()})
            alembic.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            try:
                command.upgrade(alembic, "head")
            except util.CommandError:
                raise DatabaseUnusable(
                    "The database was made by a later version of spinenode; upgrade this one."
                ) from None


def sqlite_engine(url: URL, *, durable: bool = True) -> Engine:
    """An engine on a file in WAL mode, which is made if it is missing."""
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": 60}, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        _use_wal(connection)
        connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")

    return engine


def _use_wal(connection: sqlite3.Connection, tries: int = 50) -> None:
    """Processes that switch a new file at one moment are refused at once, despite the time-out."""
    try:
        connection.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not tries:
            raise
        time.sleep(0.05)
        _use_wal(connection, tries - 1)


def _postgresql_engine(url: URL) -> Engine:
    return create_engine(
        url.set(drivername="postgresql+psycopg"),
        hide_parameters=True,
        pool_pre_ping=True,
        connect_args={"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000},
    )
