import json

from dicom_node.network.outcome import Outcome
from spine_db.tables import Job, Run, Study
from tests.support import stand_in
from tests.support.dashboard import spinenode


def done(bench, *arguments, **options):
    outcomes = json.loads(spinenode(bench.node, *arguments, "--json", **options).stdout)
    return [outcome["id"] for outcome in outcomes if outcome["done"]]


def test_an_unchanged_study_is_reprocessed_only_by_force(bench):
    bench.process(*stand_in.films())
    uid = bench.study.study_uid
    assert "have not changed" in spinenode(bench.node, "reprocess", uid).stdout
    spinenode(bench.node, "reprocess", uid, "1.2.3", "--force", status=1)
    assert not bench.rows(Job)
    spinenode(bench.node, "reprocess", uid, "--force")
    bench.work()
    assert (len(bench.pacs.reports), len(bench.pacs.current)) == (2, 1)


def test_an_older_models_results_are_redone_and_sent_only_when_asked(any_bench):
    bench = any_bench
    bench.process(*stand_in.films(StudyDate="20200101"), *stand_in.films(StudyDate="20240101"))
    bench.model.version = "2"
    bench.process(*stand_in.films())
    assert done(bench, "reprocess", "--older-model", "--dry-run") == [1, 2]
    assert not bench.rows(Job)
    assert done(bench, "reprocess", "--older-model", "--until", "2021-01-01") == [1]
    bench.work()
    assert (len(bench.rows(Run)), len(bench.pacs.reports)) == (4, 3)
    assert "only when you resend" in spinenode(bench.node, "studies", "show", 1).stdout
    assert done(bench, "reprocess", "--older-model", "--send") == [2]
    bench.work()
    assert len(bench.pacs.reports) == 4


def test_failed_studies_are_reprocessed_by_a_filter(bench):
    bench.restart(work={"attempts": 1})
    bench.process(*stand_in.films())
    bench.model.before = lambda: 1 / 0
    bench.process(*stand_in.films())
    bench.work(60)
    bench.model.before = None
    spinenode(bench.node, "reprocess", status=2)
    assert done(bench, "reprocess", "--failed") == [2]
    bench.work()
    assert [study.status for study in bench.rows(Study)] == ["measured", "measured"]


def test_failed_deliveries_are_resent_as_the_same_bytes(bench):
    bench.pacs.answer = lambda _: Outcome("refused", "No.")
    bench.process(*stand_in.films())
    bench.pacs.answer = None
    assert done(bench, "resend", 1, "--to", "ELSEWHERE", status=1) == []
    assert done(bench, "resend", "--failed") == [1]
    bench.work()
    first, second = bench.pacs.tries
    assert first == second
    assert len(bench.pacs.reports) == 1


def test_delete_needs_a_yes_and_leaves_no_file(bench):
    bench.process(*stand_in.films())
    assert "--yes" in spinenode(bench.node, "delete", 1, status=2).stderr
    assert list(bench.node.store.root.rglob("*.dcm"))
    spinenode(bench.node, "delete", 1, "--yes")
    assert not bench.rows(Study)
    assert not list(bench.node.store.root.rglob("*.dcm"))
