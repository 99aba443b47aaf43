"""Retention, and the removal of what nothing needs any more."""

from datetime import timedelta

from sqlalchemy import Select, delete, or_, select
from sqlalchemy.orm import Session

from spine_db import discards, studies, timeline
from spine_db.tables import (
    Carrier,
    EventKind,
    Heartbeat,
    Instance,
    Job,
    Run,
    Study,
    StudyStatus,
    now,
)
from spine_workers.node import Node
from spine_workers.settings import Storage

_STUDIES_AT_ONCE = 10  # so that live studies wait for no more than these


def keep_house(node: Node) -> bool:
    """Do a short stint. Returns whether more is waiting."""
    expired = _expired(node.settings.storage).limit(_STUDIES_AT_ONCE)
    with node.database.read() as session:
        candidates = session.scalars(expired).all()
    with node.database.write() as session:
        if candidates:  # asked again, as one may have received an image since
            for study in session.scalars(expired.where(Study.id.in_([s.id for s in candidates]))):
                _purge(session, study)
        session.execute(delete(Carrier).where(Carrier.at < now() - timedelta(hours=1)))
        session.execute(delete(Heartbeat).where(Heartbeat.expires_at < now() - timedelta(hours=1)))
    return discards.sweep(node.database, node.store) or len(candidates) == _STUDIES_AT_ONCE


def _expired(storage: Storage) -> Select[Study]:
    """Studies with old images and no unfinished work. A failed one is unfinished."""
    spine_cutoff = now() - timedelta(days=storage.keep_days)
    other_cutoff = now() - timedelta(days=min(storage.keep_other_days, storage.keep_days))
    expired = (
        select(Study)
        .join(Study.run)
        .where(Study.stored_at < other_cutoff, or_(Study.stored_at < spine_cutoff, ~Run.of_spine))
        .where(Study.status != StudyStatus.FAILED)
        .where(~select(Job.id).filter_by(study_id=Study.id).exists())
    )
    return expired.where(Run.reader.is_(None)) if storage.keep_reviewed else expired


def _purge(session: Session, study: Study) -> None:
    files = studies.all_files(session, study.id)
    discards.discard(session, files)
    session.execute(delete(Instance).filter_by(study_id=study.id))
    study.stored_at, study.purged_at = None, now()
    text = f"Removed {timeline.counted(len(files), 'received object')} for age. The results stay."
    timeline.note(session, study, EventKind.PURGED, text)
    timeline.audit(session, timeline.NODE, "purged", study.study_uid)
