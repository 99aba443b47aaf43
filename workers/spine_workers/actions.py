"""What people do to a study. Each is one transaction, on its timeline and in the audit trail."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath

from sqlalchemy import delete as delete_rows
from sqlalchemy.orm import Session

from spine_db import deliveries, discards, jobs, studies, tallies, timeline
from spine_db.tables import DeliveryState, Event, EventKind, Priority, Study, now
from spine_models.findings import Findings, Status
from spine_workers.node import Node


class Refused(Exception):
    """It cannot be done to this study. The message says why, in a sentence."""


def reprocess(
    node: Node,
    study_id: int,
    *,
    actor: str,
    force: bool = False,
    send: bool = False,
    bulk: bool = False,
    dry_run: bool = False,
) -> None:
    """Ask for a new run, if the last one failed, the model or settings changed, or with `force`.

    Bulk work waits behind live studies. It, and any pulled study, goes out only with `send`.
    """
    from spine_workers.kinds import KINDS
    from spine_workers.models import Models

    with _changing(node, study_id) as (session, study):
        run = study.run
        if study.kind is None:
            raise Refused("No model takes this study's objects.")
        if run and run.reader:
            raise Refused("A reader has reviewed it, and a reader's work is never replaced.")
        if not studies.input_files(session, study.id):
            raise Refused("Its images were purged. Send them again, then use --force.")
        if run and run.status is not Status.FAILED and not force:
            if study.purged_at:
                raise Refused("It was purged, so images may be missing. Use --force if none is.")
            model = Models(node.settings.models).current(KINDS[study.kind]).algorithm
            if (run.model_digest, run.settings_digest) == (model.digest, node.settings.digest):
                raise Refused("The model and settings have not changed. Use --force to run anyway.")
        if dry_run:
            return
        receiving = jobs.find(session, jobs.MEASURE, study.id)
        studies.request_run(
            session,
            study,
            Priority.BACKGROUND if bulk else Priority.LIVE,
            due_at=receiving.due_at if receiving else now(),
            send=send or (study.sends and not bulk),
            force=True,
        )
        timeline.note(session, study, EventKind.REQUESTED, f"{actor} asked for a new run.")
        timeline.audit(session, actor, "reprocessed", study.study_uid)


def resend(
    node: Node, study_id: int, *, actor: str, destination: str | None = None, failed: bool = False
) -> int:
    """Send the current run's stored objects, also if it was not to go out. Returns how many.

    With `failed`, which is for many studies at once, they go only where sending has failed.
    """
    with _changing(node, study_id) as (session, study):
        run = study.run
        if run is None or not run.objects:
            raise Refused("It has no result to send.")
        if run.identity != study.identity:
            raise Refused("Its result was made before the patient's identity changed.")
        if failed and study.withheld:
            raise Refused("Its images came again under another patient. Name it to send it.")
        tried = [row for output in run.objects for row in output.deliveries]
        troubled = {row.destination for row in tried if row.state is DeliveryState.FAILED}

        def is_chosen(name: str) -> bool:
            return destination in (None, name) and (name in troubled or not failed)

        wanted = {name: kinds for name, kinds in node.settings.wanted.items() if is_chosen(name)}
        deliveries.plan(session, run, wanted)
        rows = [
            row
            for output in run.objects
            for row in output.deliveries
            if is_chosen(row.destination)
            and (row.destination in wanted or not node.settings.send_to)
        ]
        if failed and destination and destination not in troubled:
            raise Refused("Nothing has failed at that destination.")
        if not rows:
            named = "No destination of that name" if destination else "No destination"
            raise Refused(f"{named} takes its objects. See send_to in the settings.")
        for row in rows:
            row.state, row.attempts, row.detail = DeliveryState.PENDING, 0, ""
        run.sends, run.tentative = True, False
        studies.withhold(session, study, False)
        deliveries.schedule(session, study, Priority.LIVE)
        timeline.dismiss(session, study, Event.kind == EventKind.NOT_SENT)
        timeline.note(session, study, EventKind.REQUESTED, f"{actor} asked to send the result.")
        timeline.audit(session, actor, "resent", study.study_uid, destination or "")
        return len(rows)


def delete(node: Node, study_id: int, *, actor: str) -> None:
    """Remove the study's images, results and rows. The audit trail and the PACS keep theirs."""
    with _changing(node, study_id) as (session, study):
        results = {str(PurePosixPath(o.file).parent) for run in study.runs for o in run.objects}
        discards.discard(session, [*studies.all_files(session, study.id), *results])
        tallies.remove(session, study)
        session.execute(delete_rows(Study).filter_by(id=study.id))
        timeline.audit(session, actor, "deleted", study.study_uid)
    while discards.sweep(node.database, node.store):
        pass


def record_review(
    node: Node, study_id: int, findings: Findings, *, seen_run_id: int, actor: str
) -> int:
    """Make a reader's findings the current run, and return its id. A worker encodes and sends it.

    `seen_run_id` is the run that the reader worked on, which must still be the current one.
    """
    from spine_models.comparison import uncompared

    if (review := findings.review) is None:
        raise Refused("A review needs a reader and a verdict.")
    findings = uncompared(findings)
    with _changing(node, study_id) as (session, study):
        seen = study.run
        if seen is None or seen.id != seen_run_id:
            raise Refused("The study has a newer result. Open it again.")
        if study.purged_at or not studies.input_files(session, study.id):
            raise Refused("Its images were purged, so no new report can be made.")
        was_owed = deliveries.cancel(session, study, "A reader's result replaced it.")
        revision = deliveries.next_revision(session, study)
        run = studies.add_run(
            session,
            study,
            prior.compared(findings) if (prior := studies.prior(session, study)) else findings,
            revision=revision,
            tentative=False,
            sends=study.sends or was_owed or revision > 1,
            settings_digest=node.settings.digest,
            fingerprint=seen.fingerprint,
            pixel_digests=seen.pixel_digests,
            original_id=seen.original_id or seen.id,
            started_at=now(),
        )
        jobs.request(
            session, task=jobs.ENCODE, subject=study.id, study_id=study.id, queue=jobs.DELIVER
        )
        text = f"{review.reader} {review.verdict} the result."
        timeline.note(session, study, EventKind.REVIEWED, text)
        timeline.audit(session, actor, review.verdict, study.study_uid)
        return run.id


def dismiss_alerts(node: Node, study_id: int, *, actor: str) -> None:
    with _changing(node, study_id) as (session, study):
        timeline.dismiss(session, study)
        timeline.audit(session, actor, "dismissed alerts", study.study_uid)


@contextmanager
def _changing(node: Node, study_id: int) -> Iterator[tuple[Session, Study]]:
    with node.database.write() as session:
        if (study := session.get(Study, study_id)) is None:
            raise Refused("There is no such study.")
        yield session, study
