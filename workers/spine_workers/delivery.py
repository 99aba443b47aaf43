"""The task that sends a study's stored objects to one destination."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import timedelta

from sqlalchemy import update
from sqlalchemy.orm import Session

from dicom_node.network.sender import Outcome, send
from dicom_node.network.settings import Destination
from spine_db import deliveries, jobs, timeline
from spine_db.jobs import Claim
from spine_db.tables import Delivery, DeliveryState, EventKind, Job, Study, now
from spine_workers.node import Node

logger = logging.getLogger(__name__)

_UNREACHABLE = "the destination could not be reached"
Send = Callable[..., Sequence[Outcome]]


def deliver(node: Node, claim: Claim, send: Send = send) -> None:
    destination = next((d for d in node.settings.send_to if d.name == claim.target), None)
    with node.database.write() as session:
        owed = _begin(node, session, claim, destination)
        files = {delivery.id: node.store.path(delivery.output.file) for delivery in owed}
    if destination and files:
        outcomes = send(destination, list(files.values()), ae_title=node.settings.ae_title)
        with node.database.write() as session:
            _record(node, session, claim, destination, dict(zip(files, outcomes, strict=True)))


def _begin(
    node: Node, session: Session, claim: Claim, destination: Destination | None
) -> list[Delivery]:
    """What may go out now. Where that is nothing, the job is dealt with here."""
    if not jobs.still_wanted(session, claim):
        return []
    study = session.get_one(Study, claim.subject)
    owed = deliveries.pending(session, study, claim.target)
    if not owed or jobs.find(session, jobs.MEASURE, study.id):
        jobs.finish(session, claim)  # whoever answers the study asks again
        return []

    run = owed[0].output.run
    settled_at = study.last_received_at + timedelta(seconds=node.settings.tentative_seconds)
    if study.withheld or run.identity != study.identity:
        _give_up(session, claim, study, owed, "The patient's identity has changed.")
    elif destination is None:
        _give_up(session, claim, study, owed, "The worker's settings have no such destination.")
    elif claim.attempts > node.settings.work.attempts:
        _give_up(session, claim, study, owed, f"The software failed: {claim.failure}.")
    elif run.tentative and settled_at > now():
        for delivery in owed:
            delivery.detail = "Held back in case more images come."
        jobs.release(session, claim, due_at=settled_at, fresh=True)
    else:
        for delivery in owed:
            delivery.attempts += 1
            delivery.exposures += 1  # before sending, as we may not live to learn the outcome
        return owed
    return []


def _give_up(session: Session, claim: Claim, study: Study, owed: list[Delivery], why: str) -> None:
    for delivery in owed:
        delivery.state, delivery.detail = DeliveryState.FAILED, why
    timeline.alert(session, study, EventKind.NOT_SENT, f"Nothing was sent to {claim.target}. {why}")
    jobs.finish(session, claim)


def _record(
    node: Node,
    session: Session,
    claim: Claim,
    destination: Destination,
    outcomes: dict[int, Outcome],
) -> None:
    """What a destination has stored is a fact, even if the job has been overtaken since."""
    rows = [row for id_ in outcomes if (row := session.get(Delivery, id_))]
    if not rows:
        return  # the study was deleted
    study = session.get_one(Study, rows[0].study_id)
    news: dict[tuple[DeliveryState, str], Counter[str]] = {}
    for row in rows:
        outcome, before = outcomes[row.id], (row.state, row.detail)
        row.exposures -= not outcome.attempted or outcome.state == "refused"
        if outcome.state == "stored":
            row.state, row.detail = DeliveryState.SENT, outcome.detail
        elif row.state is DeliveryState.PENDING:
            row.detail = outcome.detail
            if outcome.state == "refused" or row.attempts > destination.retries:
                row.state = DeliveryState.FAILED
        if (row.state, row.detail) != before:
            news.setdefault((row.state, row.detail), Counter())[row.output.kind] += 1
    for (state, detail), kinds in news.items():
        _tell(session, study, destination.name, state, detail, kinds)

    reached = any(outcome.attempted for outcome in outcomes.values())
    if reached:  # it is back, so the others need not sit out their back-off
        waiting = update(Job).filter_by(queue=jobs.DELIVER, target=claim.target, error=_UNREACHABLE)
        session.execute(waiting.values(due_at=now(), error=None))
    if again := [row.attempts for row in rows if row.state is DeliveryState.PENDING]:
        due_at = now() + timedelta(seconds=node.settings.work.back_off(min(again)))
        error = None if reached else _UNREACHABLE
        jobs.release(session, claim, due_at=due_at, error=error, fresh=True)
    else:
        jobs.finish(session, claim)


def _tell(
    session: Session,
    study: Study,
    destination: str,
    state: DeliveryState,
    detail: str,
    kinds: Counter[str],
) -> None:
    what = f"{', '.join(f'{count} {kind}' for kind, count in kinds.items())} to {destination}"
    if state is DeliveryState.SENT:
        text = f"Sent {what}. {detail}".strip()
        timeline.note(session, study, EventKind.SENT, text)
        timeline.audit(session, timeline.NODE, "sent", study.study_uid, what)
    elif state is DeliveryState.FAILED:
        text = f"Could not send {what}. {detail}"
        timeline.alert(session, study, EventKind.NOT_SENT, text)
    else:
        text = f"Will try again to send {what}. {detail}"
        timeline.note(session, study, EventKind.RETRY, text)
    level = logging.INFO if state is DeliveryState.SENT else logging.WARNING
    logger.log(level, "%s", text, extra={"study": study.id})
