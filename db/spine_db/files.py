"""The file store. Names are made here, from times and random numbers, never from UIDs.

spool/      objects still arriving
incoming/   acknowledged objects that the index does not hold yet
images/     indexed objects, a folder a day
results/    encoded result objects, a folder a run
"""

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import quote, unquote
from uuid import uuid4

from spine_db import clock


@dataclass(frozen=True, order=True)
class Arrival:
    """A file in `incoming`. Its name holds all that is known of it but its content."""

    time_ns: int
    transfer_id: str
    sender: str

    @classmethod
    def parse(cls, name: str) -> "Arrival":
        time_ns, transfer_id, sender = name.split("-", 2)
        return cls(int(time_ns), transfer_id, unquote(sender))

    @property
    def name(self) -> str:
        sender = quote(self.sender, safe="@")
        return f"{self.time_ns}-{self.transfer_id}-{sender}"

    @property
    def at(self) -> datetime:
        return clock.instant(self.time_ns)

    @property
    def file(self) -> str:
        """Its name once indexed. These sort by the time of arrival."""
        return f"images/{self.at:%Y-%m-%d}/{self.time_ns}-{self.transfer_id}.dcm"


class FileStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.spool = root / "spool"
        self.incoming = root / "incoming"

    def create(self) -> None:
        self.root.mkdir(mode=0o750, parents=True, exist_ok=True)
        for name in ("spool", "incoming", "images", "results"):
            _make_folder(self.root / name)

    def check(self) -> None:
        """Raises `OSError` unless files can be written here and given a second name."""
        first, second = self.spool / f"check-{uuid4().hex}", self.root / "images" / uuid4().hex
        try:
            first.touch()
            second.hardlink_to(first)
            second.unlink()
        finally:
            first.unlink(missing_ok=True)

    def path(self, file: str) -> Path:
        return self.root / file

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free

    def accept(self, spooled: Path, transfer_id: str, sender: str) -> None:
        """Move a whole file to `incoming`, where it survives a power cut once this returns."""
        sync(spooled)
        short = sender.encode(errors="replace")[:64].decode(errors="ignore")  # to fit in a name
        spooled.rename(self.arrived(Arrival(clock.time_ns(), transfer_id, short)))
        sync(self.incoming)

    def arrivals(self) -> list[Arrival]:
        """Oldest first."""
        found = []
        for name in os.listdir(self.incoming):  # noqa: PTH208  # asked many times a second
            with suppress(ValueError):  # not ours, such as NFS's .nfs files
                found.append(Arrival.parse(name))
        return sorted(found)

    def arrived(self, arrival: Arrival) -> Path:
        return self.incoming / arrival.name

    def shelve(self, arrivals: Iterable[Arrival]) -> None:
        """Give each its lasting name as well, so that a crash at any point leaves it one name."""
        folders = set()
        for arrival in arrivals:
            path = self.path(arrival.file)
            if path.parent not in folders:
                folders.add(_make_folder(path.parent))
            with suppress(FileExistsError, FileNotFoundError):  # another scheduler was first
                path.hardlink_to(self.arrived(arrival))
        for folder in folders:
            sync(folder)

    def in_flight(self, idle_seconds: float) -> set[str]:
        """The transfers that are in the middle of an object. What dead ones left is removed."""
        transfers = set()
        for path in self.spool.iterdir():
            with suppress(FileNotFoundError):
                silence = clock.time_ns() / 1e9 - path.stat().st_mtime
                if silence < idle_seconds:
                    transfers.add(path.name.partition("-")[0])
                elif silence > idle_seconds + 600:
                    path.unlink()
        return transfers

    def new_results_folder(self) -> str:
        return f"results/{clock.now():%Y-%m-%d}/{uuid4().hex}"

    def write_results(self, folder: str, contents: Sequence[bytes]) -> list[str]:
        """Write and sync the files, and return their names."""
        files = [f"{folder}/{number}.dcm" for number in range(1, len(contents) + 1)]
        if files:
            _make_folder(self.path(folder).parent)
            _make_folder(self.path(folder))
            for file, content in zip(files, contents, strict=True):
                self.path(file).write_bytes(content)
            for file in (*files, folder):
                sync(self.path(file))
        return files

    def remove(self, file: str) -> None:
        path = self.path(file)
        with suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def sync(path: Path) -> None:
    """Put a file's content, or a folder's list of names, on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _make_folder(path: Path) -> Path:
    if not path.is_dir():
        path.mkdir(exist_ok=True)
        sync(path.parent)
    return path
