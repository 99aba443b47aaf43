"""The task that answers a study: select, measure, encode, store."""

import logging
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from sqlalchemy.orm import Session

from dicom_node.images.header import Unreadable
from dicom_node.images.sources import Instance
from spine_db import deliveries, jobs, pulls, studies, timeline
from spine_db.jobs import Claim
from spine_db.tables import DeliveryState, EventKind, Output, Run, Study, StudyStatus, now
from spine_models.findings import Findings, Status
from spine_workers import pipeline
from spine_workers.analysis import Case, analyse
from spine_workers.devices import Devices
from spine_workers.kinds import KINDS
from spine_workers.node import Node
from spine_workers.outputs import Edition

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class _Inputs:
    """The study as it was at the claim."""

    study: Study
    files: list[Path]
    current: Run | None
    pixel_digests: dict[str, str]
    prior: studies.Prior | None
    edition: Edition
    started_at: datetime = field(default_factory=now)


@dataclass(frozen=True)
class _Made:
    findings: Findings
    fingerprint: str = ""
    pixel_digests: dict[str, str] = field(default_factory=dict)
    unfinished: bool = False
    outputs: list[Output] = field(default_factory=list)


@dataclass(frozen=True)
class _Kept:
    """The current run stands."""

    why: str
    alert: bool = False


_UNCHANGED = _Kept("The images that count are the same, so the result stands.")
_REVIEWED = _Kept(
    "Images changed after the review, and the reader's result stands. "
    "Review the study again to replace it.",
    alert=True,
)
_PURGED = _Kept(
    "Images came after the study was purged, and the result stands. "
    "Reprocess it with --force to measure them.",
    alert=True,
)


def measure(node: Node, claim: Claim, devices: Devices) -> None:
    with node.database.write() as session:
        if not jobs.still_wanted(session, claim):
            return
        inputs = _begin(node, session, claim)
    answer = _answer(node, claim, inputs, devices)
    with node.database.write() as session:
        if jobs.finish(session, claim):
            _commit(node, session, claim, inputs, answer)


def _begin(node: Node, session: Session, claim: Claim) -> _Inputs:
    study = session.get_one(Study, claim.subject)
    study.status = StudyStatus.RUNNING
    files = (studies.input_files if study.kind else studies.all_files)(session, study.id)
    return _Inputs(
        study=study,
        files=[node.store.path(file) for file in files],
        current=study.run,
        pixel_digests=study.run.pixel_digests if study.run else {},
        prior=studies.prior(session, study),
        edition=Edition.begin(node, session, study),
    )


def _answer(node: Node, claim: Claim, inputs: _Inputs, devices: Devices) -> _Made | _Kept:
    study, current, settings = inputs.study, inputs.current, node.settings
    if current and study.kind and study.purged_at and not claim.force:
        return _PURGED if current.of_spine else _Kept(_PURGED.why)

    # The try after the last only writes a note, and the one after that opens no file at all.
    spent = claim.attempts - settings.work.attempts
    failed = f"The software failed on this study: {claim.failure}."
    if spent > 1:
        return _Made(_without_images(inputs, Status.FAILED, failed))
    if study.kind is None:
        return _UNCHANGED if current and not claim.force else _Made(_not_an_input(inputs, devices))
    if len(inputs.files) > (limit := settings.limits.images_per_study):
        reason = f"The study has more than {limit:,} images, the limit set for this node."
        return _Made(_without_images(inputs, Status.DECLINED, reason))

    kind = KINDS[study.kind]
    selection = pipeline.select(kind, inputs.files)
    same = current is not None and current.fingerprint == selection.fingerprint
    if current and selection.of_spine and not current.of_spine:
        same = False  # a later image has named the spine, so a note is owed
    if current and spent > 0 and same and current.status is Status.FAILED:
        return _Kept(failed, alert=True)  # a second note would say nothing new
    if current and spent <= 0 and not claim.force and current.status is not Status.FAILED:
        if same and selection.pixels_match(inputs.pixel_digests):
            return _UNCHANGED
        if current.reader:
            return _REVIEWED

    if spent > 0:
        findings = pipeline.failure(kind, study.study_uid, selection.of_spine, failed)
    else:
        findings = devices.measure(selection, settings.thresholds)
    if inputs.prior:
        findings = inputs.prior.compared(findings)
    if inputs.edition.revision > 1:  # what was sent before must not be left standing
        findings = findings.model_copy(update={"of_spine": True})
    outputs = inputs.edition.write(node, findings, selection.sources)
    digests = selection.pixel_digests()
    return _Made(findings, selection.fingerprint, digests, selection.unfinished, outputs)


def _without_images(inputs: _Inputs, status: Status, reason: str) -> Findings:
    study = inputs.study
    return Findings(
        study_uid=study.study_uid,
        kind=study.kind,
        title=KINDS[study.kind].title if study.kind else "Not measured",
        status=status,
        reason=reason,
        summary=reason,
        of_spine=False,
    )


def _not_an_input(inputs: _Inputs, devices: Devices) -> Findings:
    try:
        Instance.read(inputs.files[0])
    except Unreadable as error:
        return _without_images(inputs, Status.DECLINED, str(error))
    if not inputs.study.study_uid:
        reason = "The software failed to file this object under its study."
        return _without_images(inputs, Status.FAILED, reason)
    return analyse(Case(inputs.study.study_uid, None, inputs.files), devices.models).findings


def _commit(
    node: Node, session: Session, claim: Claim, inputs: _Inputs, answer: _Made | _Kept
) -> None:
    study = session.get_one(Study, claim.subject)
    if isinstance(answer, _Made) and (run := study.run):
        if run.reader:
            answer = _Kept("A reader's result stands, so this run was set aside.")
        elif answer.findings.status is Status.FAILED and run.started_at > study.last_received_at:
            answer = _Kept(f"{answer.findings.reason} The earlier result stands.", alert=True)
    if isinstance(answer, _Kept):
        tell = timeline.alert if answer.alert else timeline.note
        tell(session, study, EventKind.UNCHANGED, answer.why)
        studies.show_result(session, study)
    else:
        _replace(node, session, claim, study, inputs, answer)
    deliveries.schedule(session, study, claim.priority)
    logger.info("Study is %s.", study.status, extra={"study": study.id, "run": study.run_id})


def _replace(
    node: Node, session: Session, claim: Claim, study: Study, inputs: _Inputs, made: _Made
) -> None:
    findings = made.findings
    unserved = deliveries.unserved(session, study)
    was_owed = deliveries.cancel(session, study, "A newer run replaced it.")
    live = not (claim.force or study.pulled)
    run = studies.add_run(
        session,
        study,
        findings,
        revision=inputs.edition.revision,
        tentative=made.unfinished or findings.status is not Status.MEASURED,
        sends=claim.send or was_owed,
        settings_digest=node.settings.digest,
        fingerprint=made.fingerprint,
        pixel_digests=made.pixel_digests,
        started_at=inputs.started_at,
        turnaround_seconds=(now() - study.last_received_at).total_seconds() if live else None,
    )
    inputs.edition.commit(node, session, run, made.outputs)
    if not run.sends:  # so that `resend --failed` still finds the study
        wanted = {name: kinds for name, kinds in node.settings.wanted.items() if name in unserved}
        detail = "Sending an earlier run failed, and this one has not been tried."
        deliveries.plan(session, run, wanted, state=DeliveryState.FAILED, detail=detail)
    study.purged_at, study.images = None, len(inputs.files) if study.kind else 0

    made_values = f"Made {timeline.counted(len(findings.measurements), 'measurement')}."
    text = f"{findings.status.capitalize()}. {findings.reason}" if findings.reason else made_values
    tell = timeline.alert if findings.status is Status.FAILED else timeline.note
    tell(session, study, EventKind.RUN, text)
    if live and node.settings.fetch_priors and findings.status is Status.MEASURED:
        pulls.request_priors(session, study)
