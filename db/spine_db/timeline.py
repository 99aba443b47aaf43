"""Writing to a study's timeline and to the audit trail. Neither names a patient."""

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from spine_db.tables import AuditEntry, Event, EventKind, Study

NODE = "spinenode"  # the actor of what nobody asked for


def audit(
    session: Session, actor: str, action: str, study_uid: str | None = None, detail: str = ""
) -> None:
    session.add(AuditEntry(actor=actor, action=action, study_uid=study_uid, detail=detail))


def note(session: Session, study: Study, kind: EventKind, text: str) -> None:
    session.add(Event(study_id=study.id, kind=kind, text=text))


def alert(session: Session, study: Study, kind: EventKind, text: str) -> None:
    """Tell the admin, unless the same words still wait for them."""
    if not session.scalar(select(Event.id).filter_by(study_id=study.id, text=text, alert=True)):
        session.add(Event(study_id=study.id, kind=kind, text=text, alert=True))


def dismiss(session: Session, study: Study, *which: ColumnElement[bool]) -> None:
    session.execute(update(Event).where(Event.study_id == study.id, *which).values(alert=False))


def note_received(session: Session, study: Study, sender: str, count: int) -> None:
    """One line covers all that a sender sends until something else happens."""
    source = f" from {sender}."
    event = session.scalar(
        select(Event).filter_by(study_id=study.id).order_by(Event.id.desc()).limit(1)
    )
    if not (event and event.kind is EventKind.RECEIVED and event.text.endswith(source)):
        event = Event(study_id=study.id, kind=EventKind.RECEIVED, count=0, text="")
        audit(session, sender, "received", study.study_uid)
        session.add(event)
    event.count += count
    event.text = f"Received {counted(event.count, 'object')}{source}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
