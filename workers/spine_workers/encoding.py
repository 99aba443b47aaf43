"""The task that encodes a reader's result, which was recorded before it had any objects."""

from dataclasses import replace

from dicom_node.images.sources import Sources
from spine_db import deliveries, jobs, studies, timeline
from spine_db.jobs import Claim
from spine_db.tables import EventKind, Run, Study
from spine_workers.node import Node
from spine_workers.outputs import Edition


def encode_review(node: Node, claim: Claim) -> None:
    with node.database.write() as session:
        if not jobs.still_wanted(session, claim):
            return
        study = session.get_one(Study, claim.subject)
        if claim.attempts > node.settings.work.attempts:
            jobs.finish(session, claim)
            text = f"The review is kept, but no report could be made of it: {claim.failure}."
            timeline.alert(session, study, EventKind.NOT_SENT, text)
            return
        run = session.get_one(Run, study.run_id)
        findings = run.findings
        edition = replace(Edition.begin(node, session, study), revision=run.revision)
        files = studies.input_files(session, study.id)

    outputs = edition.write(node, findings, Sources(map(node.store.path, files)))

    with node.database.write() as session:
        if jobs.finish(session, claim):
            edition.commit(node, session, session.get_one(Run, run.id), outputs)
            deliveries.schedule(session, session.get_one(Study, study.id), claim.priority)
