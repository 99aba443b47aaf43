"""Review, train, compare, use and reprocess, on a running node."""

import json

from spine_db.tables import Run
from spine_models.findings import Markup, Review
from spine_models.inputs import MRStudy
from spine_workers import actions, pipeline
from spine_workers.kinds import KINDS
from tests.support.dcmtk import storescu
from tests.support.node import running_node
from tests.support.studies import phantom, to_datasets, write

PATIENTS = 6


def current(node):
    """Each study's id, with its run and that run's findings."""
    studies = node.settle()
    with node.node.database.read() as session:
        runs = {study.id: session.get_one(Run, study.run_id) for study in studies}
        return {study_id: (run.id, run.findings) for study_id, run in runs.items()}


def redrawn(findings):
    """A reader who draws every outline a pixel further down."""
    outlines = [
        outline.model_copy(update={"points": tuple((x, y + 1) for x, y in outline.points)})
        for outline in findings.outlines
    ]
    markup = Markup(views=findings.views, outlines=outlines)
    return pipeline.revise(findings, markup, Review(reader="test", verdict="corrected"))


def test_corrections_make_a_model_that_workers_follow(tmp_path):
    for seed in range(PATIENTS + 1):
        study = MRStudy(axial=phantom("lumbar", seed % 2).study.axial[seed // 2 :][:1])
        write(to_datasets(study, PatientID=f"PHANTOM-{seed}"), tmp_path / "in")
    shipped = KINDS["lumbar"].folder().manifest.digest
    model = tmp_path / "model"

    with running_node(tmp_path / "node", quiet_seconds=0.1) as node:
        storescu(node.port, tmp_path / "in")
        *reviewed, untouched = (before := current(node))
        for study_id in reviewed:
            run_id, findings = before[study_id]
            actions.record_review(
                node.node, study_id, redrawn(findings), seen_run_id=run_id, actor="test"
            )
        node.settle()

        node.cli("train", "lumbar", "--reviewed", "--out", model, "--minutes", 0.03)
        compared = node.cli("models", "compare", "lumbar", model, "--reviewed", "--json")
        node.cli("models", "use", "lumbar", model)
        listed = json.loads(node.cli("models", "list", "--json").stdout)
        uids = [findings.study_uid for _, findings in before.values()]
        node.cli("reprocess", *uids, check=False)
        after = current(node)
        node.cli("models", "use", "lumbar", "previous")
        node.cli("reprocess", uids[-1])
        back = current(node)

    trained = KINDS["lumbar"].folder(model).manifest.digest
    assert trained != shipped and trained in (model / "card.md").read_text()
    rows = {row["current"]["name"]: row for row in json.loads(compared.stdout)}
    assert any(row["difference"]["value"] != 0 for row in rows.values())
    assert {row["verdict"] for row in rows.values()} == {"too few patients"}
    assert {"kind": "lumbar", "version": trained[:8], "shipped": False, "current": True} in listed
    digests = [runs[untouched][1].algorithm.digest for runs in (before, after, back)]
    assert digests == [shipped, trained, shipped]
    assert all(after[study_id][1].review.verdict == "corrected" for study_id in reviewed)
    assert not list(node.settings.data.glob("training-*"))
