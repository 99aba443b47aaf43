"""Backups of a running node, which restore to either kind of database.

A backup is a folder: the rows in `backup.sqlite`, beside the files that they name.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from sqlalchemy import Connection, func, insert, select, text
from sqlalchemy.orm import Session

from spine_db.database import Database
from spine_db.files import FileStore, sync
from spine_db.tables import AuditEntry, Base, Heartbeat, Instance, Output

ROWS = "backup.sqlite"
_NEXT_ROWS = "unfinished.sqlite"
_FOLDERS = ("incoming", "images", "results", "models")
_TABLES = [table for table in Base.metadata.sorted_tables if table is not Heartbeat.__table__]

Progress = Callable[[Sequence[str]], Iterable[str]]


class BackupError(Exception):
    """The message says what is wrong, in a sentence."""


def back_up(database: Database, store: FileStore, folder: Path, progress: Progress = iter) -> int:
    """Make a backup, or bring one up to date, and return its number of files.

    It holds all that was acknowledged before the call. The caller keeps a heartbeat with the role
    `discards.BACKUP`, so that no file goes meanwhile. If it is cut short, the last one stands.
    """
    if folder.resolve().is_relative_to(store.root.resolve()):
        raise BackupError("A backup belongs outside the data folder.")
    folder.mkdir(mode=0o750, parents=True, exist_ok=True)
    names = {path.name for path in folder.iterdir()} - {"lost+found"}
    if names and not names & {ROWS, _NEXT_ROWS}:
        raise BackupError(f"{folder} is neither empty nor a backup.")
    if ROWS in names:
        _check_lineage(database, folder)
    for suffix in ("", "-wal", "-shm"):
        (folder / f"{_NEXT_ROWS}{suffix}").unlink(missing_ok=True)

    with _rows_in(folder / _NEXT_ROWS) as copy:
        # These first: one that has left `incoming` by now is in the rows that are read next.
        unindexed = list(_files_under(store.root, "incoming"))
        for file in unindexed:
            with suppress(FileNotFoundError):
                _copy(store.root, folder, file)
        with _snapshot(database) as source, copy.write() as session:
            _copy_rows(source, session)
            files = [*_named_files(session), *_files_under(store.root, "models")]
    lost = []
    for file in progress(files):
        try:
            _copy(store.root, folder, file)
        except FileNotFoundError:
            lost.append(file)
    (folder / _NEXT_ROWS).rename(folder / ROWS)
    sync(folder)
    # A node never removes a model, and what it has lost may still be here from when it was new.
    passing = ("images", "results") if lost else ("incoming", "images", "results")
    for file in set(_files_under(folder, *passing)) - {*files, *unindexed}:
        (folder / file).unlink()
    if lost:
        raise BackupError(
            f"The backup is made, but the data folder lacks {len(lost)} of its files, "
            f"such as {lost[0]}."
        )
    return len(files) + len(unindexed)


def restore(folder: Path, database: Database, store: FileStore, progress: Progress = iter) -> int:
    """Fill an empty node from a backup, and return the number of files."""
    if not (folder / ROWS).is_file():
        raise BackupError(f"{folder} holds no finished backup.")
    with database.read() as session:
        _check_empty(session)
    files = list(_files_under(folder, *_FOLDERS))
    for file in progress(files):
        _copy(folder, store.root, file)
    # From a copy, since one from an earlier version is upgraded and a backup may be read-only.
    scratch = Path(shutil.copyfile(folder / ROWS, store.root / _NEXT_ROWS))
    try:
        with _rows_in(scratch) as copy, _snapshot(copy) as source, database.write() as session:
            _check_empty(session)
            _copy_rows(source, session)
            if not database.is_sqlite:
                _advance_sequences(session)
    finally:
        scratch.unlink()
    return len(files)


def _check_lineage(database: Database, folder: Path) -> None:
    """The audit trail only grows, so a node holds the last entry of any backup of its own."""
    entries = select(AuditEntry.id, AuditEntry.at, AuditEntry.action)
    with _rows_in(folder / ROWS) as earlier, earlier.read() as session:
        last = session.execute(entries.order_by(AuditEntry.id.desc()).limit(1)).first()
    with database.read() as session:
        if last and last != session.execute(entries.filter_by(id=last.id)).first():
            raise BackupError(
                f"{folder} holds a backup of another node, or of work that this one has lost. "
                "Restore from it, or back up to a new folder."
            )


def _rows_in(file: Path) -> closing[Database]:
    return closing(Database.open(f"sqlite:///{quote(str(file))}"))


@contextmanager
def _snapshot(database: Database) -> Iterator[Connection]:
    """A connection that sees one moment throughout, and holds up no writer."""
    with database.engine.connect() as connection:
        if database.is_sqlite:
            connection.execute(text("BEGIN"))
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection


def _copy_rows(source: Connection, target: Session) -> None:
    for table in _TABLES:
        rows = source.execute(select(table).execution_options(yield_per=500))
        for batch in rows.mappings().partitions():
            target.execute(insert(table), [dict(row) for row in batch])


def _check_empty(session: Session) -> None:
    if any(session.execute(select(table).limit(1)).first() for table in _TABLES):
        raise BackupError("This node's database is not empty. Restore into a new one.")


def _advance_sequences(session: Session) -> None:
    for table in _TABLES:
        if (column := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, column.name)
            session.execute(select(func.setval(sequence, func.max(column))))


def _named_files(session: Session) -> Iterator[str]:
    yield from session.scalars(select(Instance.file))
    yield from session.scalars(select(Output.file))


def _files_under(root: Path, *folders: str) -> Iterator[str]:
    for folder in folders:
        paths = (root / folder).rglob("*")
        yield from (path.relative_to(root).as_posix() for path in paths if path.is_file())


def _copy(source: Path, target: Path, file: str) -> None:
    """Images and results never change, so one that is there already is not copied again."""
    path = target / file
    if path.exists() and not file.startswith("models/"):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = Path(shutil.copyfile(source / file, target / ".partial"))
    sync(partial)
    partial.rename(path)
    sync(path.parent)
