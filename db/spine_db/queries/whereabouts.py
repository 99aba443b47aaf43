"""The answer to "where is the result, and why not?", in sentences."""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import select
from sqlalchemy.orm import Session

from spine_db import jobs
from spine_db.queries.health import Process, duration, processes
from spine_db.tables import Delivery, DeliveryState, Job, Run, Study, now
from spine_db.timeline import counted


def whereabouts(session: Session, study: Study) -> Iterator[str]:
    outstanding = session.scalars(select(Job).filter_by(study_id=study.id)).all()
    alive = processes(session) if outstanding else ()
    if study.withheld:
        yield "Nothing is sent, because some of its images came again under another patient."
    for job in outstanding:
        if job.task == jobs.MEASURE:
            yield _progress(job, alive, "measured")
            return
        if job.task == jobs.ENCODE:
            yield _progress(job, alive, "encoded")
            return
    if study.run is None:
        return
    by_destination = defaultdict(list)
    for output in study.run.objects:
        for delivery in output.deliveries:
            by_destination[delivery.destination].append(delivery)
    if not by_destination and not study.withheld:
        yield _why_unsent(study.run)
    for name, deliveries in by_destination.items():
        sending = next((job for job in outstanding if job.target == name), None)
        yield from _at(name, deliveries, sending, alive)


def _progress(job: Job, alive: tuple[Process, ...], done: str) -> str:
    if job.lease_until and job.lease_until > now():
        return f"It is being {done} now."
    if (wait := (job.due_at - now()).total_seconds()) > 0:
        if job.attempts:
            why = f" {job.error}" if job.error else ""
            return f"Try {job.attempts} failed, and the next is in {duration(wait)}.{why}"
        if job.task == jobs.MEASURE:
            return f"It will be measured in {duration(wait)}, unless more images come."
        return f"It is due to be {done} in {duration(wait)}."
    if not any(process.role == "scheduler" for process in alive):
        return f"It cannot be {done}, because no scheduler is running."
    if not any(job.queue in process.queues for process in alive):
        return f"It cannot be {done}, because no worker serves the {job.queue} queue."
    return f"It has been in the {job.queue} queue for {duration(-wait)}."


def _why_unsent(run: Run) -> str:
    if not run.of_spine:
        return "Nothing is sent for a study that was not recognised as a spine study."
    if not run.sends:
        return "Not sent: pulled and bulk-reprocessed results go out only when you resend them."
    return "Not sent: no destination was set to take it. Add one to send_to, then resend."


def _at(
    name: str,
    deliveries: list[Delivery],
    job: Job | None,
    alive: tuple[Process, ...],
) -> Iterator[str]:
    groups: dict[tuple[DeliveryState, str], list[str]] = defaultdict(list)
    for delivery in deliveries:
        groups[delivery.state, delivery.detail].append(delivery.output.kind)
    for (state, detail), kinds in groups.items():
        what = counted(len(kinds), "object")
        if len(groups) > 1:
            what += f" ({', '.join(dict.fromkeys(kinds))})"
        lead = {
            DeliveryState.SENT: f"Sent {what} to {name}.",
            DeliveryState.FAILED: f"Could not send {what} to {name}.",
            DeliveryState.CANCELLED: f"Cancelled {what} for {name}.",
            DeliveryState.PENDING: f"Still to send: {what} to {name}.",
        }[state]
        if state is DeliveryState.PENDING and job:
            progress = _progress(job, alive, "sent")
            detail = progress if detail in progress else f"{detail} {progress}"
        yield f"{lead} {detail}".strip()
