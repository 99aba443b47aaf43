"""`spinenode backup` and `spinenode restore`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from spine_admin.cli.choosing import actor
from spine_admin.cli.errors import plainly
from spine_admin.cli.options import Config, Data, open_node
from spine_admin.cli.terminal import progress

Folder = Annotated[Path, typer.Argument(metavar="FOLDER", help="The backup's folder.")]


def backup(folder: Folder, config: Config = None, data: Data = None) -> None:
    """Copy the database, images, results and models, while the node runs.

    A second backup to the same folder copies only new files.

    Example: spinenode backup /mnt/backup/spinenode
    """
    from spine_db import discards, timeline
    from spine_db.backup import BackupError, back_up
    from spine_db.database import DatabaseUnusable
    from spine_workers.heartbeat import Pulse

    node = open_node(config, data=data)
    lease_seconds = node.settings.work.lease_seconds
    pulse = Pulse(database=node.database, lease_seconds=lease_seconds, role=discards.BACKUP)
    pulse.beat()
    with plainly(BackupError, DatabaseUnusable, OSError), pulse.beating():
        count = back_up(node.database, node.store, folder, _progress)
    with node.database.write() as session:
        timeline.audit(session, actor(), "backed up", detail=str(folder.absolute()))
    typer.echo(f"Backed up the database and {timeline.counted(count, 'file')} to {folder}.")


def restore(folder: Folder, config: Config = None, data: Data = None) -> None:
    """Fill a new, stopped node from a backup, on SQLite or on PostgreSQL.

    Example: spinenode restore /mnt/backup/spinenode --data /var/lib/spinenode
    """
    from spine_db import backup, timeline
    from spine_db.database import DatabaseUnusable

    node = open_node(config, create=True, data=data)
    with plainly(backup.BackupError, DatabaseUnusable, OSError):
        count = backup.restore(folder, node.database, node.store, _progress)
    with node.database.write() as session:
        timeline.audit(session, actor(), "restored", detail=str(folder.absolute()))
    typer.echo(f"Restored the database and {timeline.counted(count, 'file')} to {node.store.root}.")


def _progress(files: Sequence[str]) -> Iterable[str]:
    return progress(files, len(files), "Copying")
