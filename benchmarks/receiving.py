"""Receiving from DCMTK's storescu, beside Debian's Orthanc.

Both sync each object to disk before they acknowledge it. Orthanc indexes it first too; our
scheduler does that behind the receiver, so it runs meanwhile, and the time until it has caught up
is given as well.
"""

import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import median
from uuid import uuid4

import numpy as np
from pydicom import Dataset

from benchmarks.timing import markdown, peak_megabytes, seconds
from spine_db.files import sync
from tests.support import studies
from tests.support.environment import listening, program, wait_until
from tests.support.node import RunningNode
from tests.support.orthanc import running_orthanc
from tests.support.wire import encoded

_STUDY, _INSTANCE = "2.25." + "7" * 30, "2.25." + "8" * 30  # replaced in each copy's bytes


@dataclass(frozen=True)
class Load:
    modality: str
    images: int
    side: int
    images_a_study: int

    def __str__(self) -> str:
        return f"{self.images} {self.modality} images of {self.side}²"


@dataclass(frozen=True, kw_only=True)
class Row:
    """Median seconds from starting the senders until the last has ended."""

    load: Load
    associations: int
    no_delay: bool  # TCP_NODELAY=1 for the senders; Orthanc always has it
    seconds: float
    indexed_seconds: float
    orthanc_seconds: float
    disk_seconds: float  # to write and sync the same files from as many threads, with no network
    peak_megabytes: float  # the receiver's resident memory

    @property
    def speed_up(self) -> float:
        return self.orthanc_seconds / self.seconds


LOADS = (Load("MR", 400, 384, 100), Load("DX", 20, 2800, 2))


def measure(loads=LOADS, repeats=3, associations=(1, 8), no_delay=(True, False)) -> list[Row]:
    return [_row(*case, repeats) for case in product(loads, associations, no_delay)]


def _row(load: Load, associations: int, no_delay: bool, repeats: int) -> Row:
    template = encoded(_template(load))
    ours, indexed, theirs, disk = [], [], [], []
    with (
        tempfile.TemporaryDirectory() as name,
        running_orthanc(folder := Path(name), SyncStorageArea=True, Plugins=[]) as orthanc,
    ):
        node = RunningNode(folder / "node", quiet_seconds=3600)
        try:
            receiver = node.launch("receiver")
            node.launch("scheduler")
            wait_until(lambda: listening(node.port) and len(node.alive()) == 2)
            for _ in range(repeats):
                files = _copies(template, load, folder / "load")
                shares = [files[number::associations] for number in range(associations)]
                theirs.append(_send(orthanc.dicom_port, shares, no_delay))
                ours.append(_send(node.port, shares, no_delay))
                acknowledged = time.perf_counter()
                wait_until(lambda: not node.node.store.arrivals())
                indexed.append(ours[-1] + time.perf_counter() - acknowledged)
                disk.append(_write(template, shares))
            peak = peak_megabytes(receiver.pid)
            kept = len(list(node.settings.data.glob("images/*/*.dcm")))
            assert kept == len(orthanc.call("GET", "/instances").json()) == repeats * load.images
        finally:
            node.stop()
    return Row(
        load=load,
        associations=associations,
        no_delay=no_delay,
        seconds=median(ours),
        indexed_seconds=median(indexed),
        orthanc_seconds=median(theirs),
        disk_seconds=median(disk),
        peak_megabytes=peak,
    )


def _template(load: Load) -> Dataset:
    pixels = np.random.default_rng(0).random((load.side, load.side), np.float32)
    if load.modality == "MR":
        (dataset,) = studies.mr_study([studies.mr_slice(pixels)], StudyInstanceUID=_STUDY)
    else:
        (dataset,) = studies.film_study(pixels, 0.15, StudyInstanceUID=_STUDY)
    dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = _INSTANCE
    return dataset


def _copies(template: bytes, load: Load, folder: Path) -> list[Path]:
    """With new UIDs each time, because Orthanc does not write an instance twice."""

    def fresh() -> bytes:
        return f"2.25.{10**29 + uuid4().int % 10**29}".encode()

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    files = [folder / f"{number}.dcm" for number in range(load.images)]
    for number, file in enumerate(files):
        if number % load.images_a_study == 0:
            study = template.replace(_STUDY.encode(), fresh())
        file.write_bytes(study.replace(_INSTANCE.encode(), fresh()))
    return files


def _send(port: int, shares: list[list[Path]], no_delay: bool) -> float:
    environment = {name: value for name, value in os.environ.items() if name != "TCP_NODELAY"}
    if no_delay:
        environment["TCP_NODELAY"] = "1"
    command = [program("storescu"), "127.0.0.1", str(port)]
    os.sync()  # so that neither pays for what was written before
    started = time.perf_counter()
    senders = [subprocess.Popen([*command, *share], env=environment) for share in shares]
    assert not any([sender.wait() for sender in senders])  # noqa: C419  # wait for them all
    return time.perf_counter() - started


def _write(content: bytes, shares: list[list[Path]]) -> float:
    def write(share: list[Path]) -> None:
        for file in share:
            file.with_suffix(".copy").write_bytes(content)
            sync(file.with_suffix(".copy"))

    os.sync()
    with ThreadPoolExecutor(len(shares)) as pool:
        return seconds(lambda: list(pool.map(write, shares)))


def report() -> str:
    headings = ("load", "senders", "TCP_NODELAY", "Orthanc", "spinenode", "speed", "indexed after")
    rows = [
        (
            *(str(row.load), str(row.associations), "yes" if row.no_delay else "no"),
            *(f"{row.orthanc_seconds:.2f} s", f"{row.seconds:.2f} s", f"{row.speed_up:.1f}×"),
            *(f"{row.indexed_seconds:.2f} s", f"{row.disk_seconds:.2f} s"),
            f"{row.peak_megabytes:.0f} MB",
        )
        for row in measure()
    ]
    return markdown((*headings, "the disk alone", "receiver's peak"), rows)
