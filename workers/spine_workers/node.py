"""What every process of a node works on: its settings, its database and its files."""

from dataclasses import dataclass

from spine_db.database import Database
from spine_db.files import FileStore
from spine_workers.settings import Settings, SettingsError


@dataclass(frozen=True)
class Node:
    settings: Settings
    database: Database
    store: FileStore

    @classmethod
    def open(cls, settings: Settings) -> "Node":
        """Make what is missing of the data folder and the tables.

        Raises `SettingsError` or `DatabaseUnusable`.
        """
        store = open_store(settings)
        return cls(settings, Database.open(settings.database), store)


def open_store(settings: Settings) -> FileStore:
    store = FileStore(settings.data)
    try:
        store.create()
    except OSError as error:
        raise SettingsError(
            f"Cannot use the data folder {settings.data}: {error.strerror}."
        ) from None
    return store
