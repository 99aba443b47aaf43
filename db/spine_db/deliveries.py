"""Which objects are owed to which destination, and which may have got there."""

from collections.abc import Collection, Mapping
from datetime import datetime

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from spine_db import jobs
from spine_db.tables import Delivery, DeliveryState, Output, Priority, Run, Study

Wanted = Mapping[str, Collection[str] | None]
"""The kinds of object that each destination takes, by its name. None is every kind."""

_UNSENT = (DeliveryState.PENDING, DeliveryState.FAILED)


def plan(session: Session, run: Run, wanted: Wanted, **columns: object) -> None:
    """Owe each destination the objects that it takes, and that it has no row for yet."""
    for output in run.objects:
        known = {delivery.destination for delivery in output.deliveries}
        for name, kinds in wanted.items():
            if name not in known and (kinds is None or set(kinds) & set(output.serves)):
                session.add(
                    Delivery(output=output, study_id=run.study_id, destination=name, **columns)
                )


def schedule(
    session: Session, study: Study, priority: Priority, due_at: datetime | None = None
) -> None:
    """Ask for a job for each destination that is owed something."""
    owed = select(Delivery.destination).filter_by(study_id=study.id, state=DeliveryState.PENDING)
    for name in session.scalars(owed.distinct()).all():
        jobs.request(
            session,
            task=jobs.DELIVER,
            subject=study.id,
            study_id=study.id,
            target=name,
            queue=jobs.DELIVER,
            priority=priority,
            due_at=due_at,
        )


def pending(session: Session, study: Study, destination: str) -> list[Delivery]:
    owed = select(Delivery).filter_by(
        study_id=study.id, destination=destination, state=DeliveryState.PENDING
    )
    return list(session.scalars(owed.order_by(Delivery.output_id)))


def cancel(session: Session, study: Study, why: str, *, sparing: Run | None = None) -> bool:
    """Cancel what has not been sent. Returns whether any of it was still on its way."""
    on_its_way = select(Delivery.id).filter_by(study_id=study.id, state=DeliveryState.PENDING)
    was_owed = session.scalar(on_its_way.limit(1)) is not None
    spared = [output.id for output in sparing.objects] if sparing else []
    session.execute(
        update(Delivery)
        .where(Delivery.study_id == study.id, Delivery.state.in_(_UNSENT))
        .where(Delivery.output_id.not_in(spared))
        .values(state=DeliveryState.CANCELLED, detail=why)
    )
    return was_owed


def unserved(session: Session, study: Study) -> set[str]:
    """The destinations where sending has failed, and nothing of the study has ever arrived."""
    names = select(Delivery.destination).filter_by(study_id=study.id)
    failed, sent = (names.filter_by(state=s) for s in (DeliveryState.FAILED, DeliveryState.SENT))
    return set(session.scalars(failed.except_(sent)))


def exposed(session: Session, study: Study) -> list[Output]:
    """The objects that some destination has or may have, oldest first."""
    tried = select(Delivery.output_id).where(Delivery.study_id == study.id, Delivery.exposures > 0)
    return list(session.scalars(select(Output).where(Output.id.in_(tried)).order_by(Output.id)))


def next_revision(session: Session, study: Study) -> int:
    return 1 + max((output.run.revision for output in exposed(session, study)), default=0)
