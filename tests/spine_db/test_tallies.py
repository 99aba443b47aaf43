import pytest

from spine_db.queries.quality import quality
from spine_workers import actions
from tests.support import stand_in
from tests.support.dashboard import measure_phantom, nudged, review, value

NECK = {"BodyPartExamined": "CSPINE"}


def records(bench):
    with bench.node.database.read() as session:
        models = quality(session).models
    return {(m.model_version, s.scanner): s.overall for m in models for s in m.series}


def shares(bench):
    return {key: (record.declined, record.studies) for key, record in records(bench).items()}


def test_declines_count_once_a_study_by_model_and_scanner(any_bench):
    bench = any_bench
    late = {"StudyInstanceUID": "2.25.7", "ManufacturerModelName": "B", **NECK}
    bench.process(*stand_in.films(blank=True, ManufacturerModelName="A", **NECK))
    bench.process(*stand_in.films(blank=True, **late))
    bench.process(*stand_in.films(blank=True, BodyPartExamined="KNEE"))
    assert shares(bench)["1", None] == (2, 2)

    bench.process(*stand_in.films(**late))
    bench.model.version = "2"
    actions.reprocess(bench.node, 2, actor="test")
    bench.work()
    assert shares(bench) == {
        ("1", None): (1, 2),
        ("1", "spinenode A"): (1, 1),
        ("1", "spinenode B"): (0, 1),
        ("2", None): (0, 1),
        ("2", "spinenode B"): (0, 1),
    }

    actions.delete(bench.node, 2, actor="test")
    assert shares(bench) == {("1", None): (1, 1), ("1", "spinenode A"): (1, 1)}


def test_the_last_review_counts_and_accepting_a_correction_is_no_agreement(bench):
    def verdicts():
        record = records(bench)["1", None]
        return record.accepted, record.corrected, record.rejected

    measure_phantom(bench, "cervical")
    original = bench.findings()
    review(bench, "accepted")
    assert verdicts() == (1, 0, 0)

    review(bench, "corrected", nudged(original, "C2 lower anterior", (0, 5)))
    review(bench, "accepted", reader="Second Reader")
    assert verdicts() == (0, 1, 0)
    cobb = [value(each, "cobb_angle", "C2-C7").value for each in (original, bench.findings())]
    differences = {d.name: d.mean_absolute for d in records(bench)["1", None].differences}
    assert differences["cobb_angle"] == pytest.approx(abs(cobb[0] - cobb[1]), abs=0.02)
    assert differences["cobb_angle"] > 1

    review(bench, "rejected")
    assert verdicts() == (0, 0, 1)
    assert records(bench)["1", None].differences == ()
