"""Removing files so that a crash leaves neither a row without its file nor a file for ever."""

from collections.abc import Iterable
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from spine_db.database import Database
from spine_db.files import FileStore
from spine_db.tables import Discard, Heartbeat, now

BACKUP = "backup"  # no file is removed while a process with this role is alive
_BATCH = 1000


def discard(session: Session, files: Iterable[str], *, after: timedelta = timedelta()) -> None:
    session.add_all(Discard(file=file, due_at=now() + after) for file in files)


def reserve(session: Session, folder: str) -> None:
    """Call before writing to a folder. It goes in a day, unless `keep` is called."""
    discard(session, [folder], after=timedelta(days=1))


def keep(session: Session, folder: str) -> None:
    session.execute(delete(Discard).filter_by(file=folder))


def sweep(database: Database, store: FileStore) -> bool:
    """Remove a batch of the files that are due. Returns whether there may be more."""
    with database.read() as session:
        due = session.scalars(select(Discard).where(Discard.due_at <= now()).limit(_BATCH)).all()
        backup = select(Heartbeat.name).where(
            Heartbeat.role == BACKUP, Heartbeat.expires_at > now()
        )
        if due and session.scalar(backup.limit(1)):
            return False
    if due:
        for entry in due:
            store.remove(entry.file)
        with database.write() as session:
            session.execute(delete(Discard).where(Discard.id.in_([entry.id for entry in due])))
    return len(due) == _BATCH
