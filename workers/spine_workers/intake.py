"""The receiver's side of the file store. It parses nothing and needs no database."""

from pathlib import Path

from dicom_node.network.intake import OutOfResources, Received
from spine_db.files import FileStore
from spine_workers.settings import Storage


class DiskIntake:
    """Makes each object durable in `incoming`, where the scheduler finds and indexes it."""

    def __init__(self, store: FileStore, storage: Storage) -> None:
        self._store = store
        self._least_free_bytes = storage.min_free_gigabytes * 1e9

    @property
    def spool(self) -> Path:
        return self._store.spool

    def check_space(self) -> None:
        if self._store.free_bytes() < self._least_free_bytes:
            raise OutOfResources("The disk is nearly full. Try again later.")

    def store(self, received: Received) -> None:
        transfer = received.transfer
        self._store.accept(received.path, transfer.id, f"{transfer.ae_title}@{transfer.address}")
