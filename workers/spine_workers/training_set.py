"""A node's accepted and corrected studies, as labels to train on."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sql

from spine_db.studies import input_files
from spine_db.tables import Run, Study
from spine_models.findings import Status
from spine_models.kind import Kind, Reviewed
from spine_models.training.jobs import TrainingError
from spine_workers.node import Node
from spine_workers.selection import select


def reviewed_studies(node: Node, kind: Kind[Any]) -> Iterator[Reviewed[Any]]:
    """One at a time, leaving out a study whose images are gone or are not those that were seen."""
    query = (
        sql.select(Study.id, Study.patient_key, Run.id)
        .join(Run, Run.id == Study.run_id)
        .where(Study.kind == kind.name, Study.purged_at.is_(None), ~Study.withheld)
        .where(Run.verdict.is_not(None), Run.status == Status.MEASURED)
        .order_by(Study.id)
    )
    with node.database.read() as session:
        rows = session.execute(query).all()
    found = 0
    for study_id, patient_key, run_id in rows:
        with node.database.read() as session:
            run = session.get_one(Run, run_id)
            findings, digests = run.findings, run.pixel_digests
            files = [node.store.path(name) for name in input_files(session, study_id)]
        selection = select(kind, files)
        drawn_on = {view.key for view in findings.views if view.role != "overview"}
        if drawn_on <= {view.key for view in selection.views} and selection.pixels_match(digests):
            found += 1
            yield Reviewed(patient_key[:16], str(study_id), selection.choice.study, findings)
    if not found:
        raise TrainingError(f"The node has no accepted or corrected {kind.name} study with images.")
