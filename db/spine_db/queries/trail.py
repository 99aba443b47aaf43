"""Reading the audit trail."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from spine_db.queries.asking import Page
from spine_db.tables import AuditEntry, now


@dataclass(frozen=True)
class Deed:
    at: datetime
    actor: str
    action: str
    study_uid: str | None
    detail: str


def find(
    session: Session, study_uid: str | None = None, *, limit: int = 100, before: int | None = None
) -> Page[Deed]:
    """The newest first."""
    query = select(AuditEntry).order_by(AuditEntry.id.desc()).limit(limit + 1)
    if study_uid:
        query = query.filter_by(study_uid=study_uid)
    if before is not None:
        query = query.where(AuditEntry.id < before)
    rows = session.scalars(query).all()
    deeds = (Deed(row.at, row.actor, row.action, row.study_uid, row.detail) for row in rows[:limit])
    return Page(tuple(deeds), str(rows[limit - 1].id) if len(rows) > limit else None)


def noted_lately(session: Session, actor: str, action: str, study_uid: str | None) -> bool:
    """Whether the trail has this from the last five minutes."""
    lately = select(AuditEntry.actor, AuditEntry.action, AuditEntry.study_uid)
    lately = lately.where(AuditEntry.at > now() - timedelta(minutes=5), AuditEntry.actor == actor)
    return (actor, action, study_uid) in session.execute(lately).all()
