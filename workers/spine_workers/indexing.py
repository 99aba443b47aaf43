"""Moving acknowledged files into the index. Catching up after a crash is this same step."""

import logging
from collections.abc import Sequence
from dataclasses import fields

from sqlalchemy.exc import OperationalError

from dicom_node.images.header import Unreadable, read_identity
from spine_db import index
from spine_db.files import Arrival
from spine_workers.kinds import kind_for
from spine_workers.node import Node

logger = logging.getLogger(__name__)

BATCH = 500


def index_arrivals(node: Node, arrivals: Sequence[Arrival]) -> None:
    for start in range(0, len(arrivals), BATCH):
        _index(node, arrivals[start : start + BATCH])


def _index(node: Node, batch: Sequence[Arrival]) -> None:
    try:
        _file(node, [entry for arrival in batch if (entry := _entry(node, arrival))])
    except (OperationalError, OSError):
        raise  # no other object would fare better
    except Exception:  # the border of the work on one object, which must not hold up the rest
        if half := len(batch) // 2:
            _index(node, batch[:half])
            _index(node, batch[half:])
        else:
            logger.exception("An object could not be filed under its study.")
            _file(node, [_apart(batch[0])])


def _file(node: Node, entries: Sequence[index.Entry]) -> None:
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
        return _apart(arrival)
    kind = kind_for(header.modality)
    return index.Entry(
        arrival=arrival,
        study_uid=header.study_uid,
        sop_uid=header.sop_uid,
        series_uid=header.series_uid,
        kind=kind.name if kind else None,
        patient=header.patient_key,
        details=index.Details(**{f.name: getattr(header, f.name) for f in fields(index.Details)}),
    )


def _apart(arrival: Arrival) -> index.Entry:
    """It was acknowledged, so it is kept and shown, as a study with no UID."""
    return index.Entry(
        arrival=arrival,
        study_uid="",
        sop_uid=arrival.file,
        series_uid="",
        kind=None,
        details=index.Details(),
    )
