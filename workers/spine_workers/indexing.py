"""Moving acknowledged files into the index. Catching up after a crash is this same step."""

from collections.abc import Sequence
from dataclasses import fields

from dicom_node.images.header import Unreadable, read_identity
from spine_db import index
from spine_db.files import Arrival
from spine_workers.kinds import kind_for
from spine_workers.node import Node

BATCH = 500


def index_arrivals(node: Node, arrivals: Sequence[Arrival]) -> None:
    for start in range(0, len(arrivals), BATCH):
        batch = arrivals[start : start + BATCH]
        entries = [entry for arrival in batch if (entry := _entry(node, arrival))]
        node.store.shelve(entry.arrival for entry in entries)
        with node.database.write() as session:
            index.add(session, entries, node.settings.quiet_seconds)
        for entry in entries:
            node.store.arrived(entry.arrival).unlink(missing_ok=True)


def _entry(node: Node, arrival: Arrival) -> index.Entry | None:
    try:
        header = read_identity(node.store.arrived(arrival))
    except FileNotFoundError:
        return None  # another scheduler has indexed it
    except Unreadable:
        # It was acknowledged, so it is kept and shown, as a study with no UID.
        return index.Entry(
            arrival=arrival,
            study_uid="",
            sop_uid=arrival.file,
            series_uid="",
            kind=None,
            details=index.Details(),
        )
    kind = kind_for(header.modality)
    return index.Entry(
        arrival=arrival,
        study_uid=header.study_uid,
        sop_uid=header.sop_uid,
        series_uid=header.series_uid,
        kind=kind.name if kind else None,
        details=index.Details(**{f.name: getattr(header, f.name) for f in fields(index.Details)}),
    )
