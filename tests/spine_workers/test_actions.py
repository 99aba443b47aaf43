import pytest

from dicom_node.network.outcome import Outcome
from dicom_node.results.reading import read_report
from spine_db.queries.studies import StudyFilter, ids_matching
from spine_db.tables import AuditEntry, Base, MeasurementRow, Run
from spine_workers import actions
from tests.support import stand_in
from tests.support.bench import PACS


def act(action, bench, **options):
    answer = action(bench.node, bench.study.id, actor="tester", **options)
    bench.work()
    return answer


def test_reprocess_needs_a_new_model_new_settings_or_force(any_bench):
    any_bench.process(*stand_in.films())
    with pytest.raises(actions.Refused, match="have not changed"):
        act(actions.reprocess, any_bench)
    any_bench.model.version = "2"
    act(actions.reprocess, any_bench, dry_run=True)
    assert len(any_bench.rows(Run)) == 1
    act(actions.reprocess, any_bench)
    any_bench.restart(thresholds={"disc_height_anterior": {"below": [99]}})
    act(actions.reprocess, any_bench)
    act(actions.reprocess, any_bench, force=True)
    assert [run.model_version for run in any_bench.rows(Run)] == ["1", "2", "2", "2"]
    assert any_bench.rows(MeasurementRow)[0].flags == "below 99 mm"
    assert (len(any_bench.pacs.reports), len(any_bench.pacs.current)) == (4, 1)


def test_bulk_reprocessing_writes_to_the_pacs_only_when_asked(bench):
    bench.process(*stand_in.films())
    act(actions.reprocess, bench, force=True, bulk=True)
    assert (len(bench.rows(Run)), len(bench.pacs.reports)) == (2, 1)
    act(actions.reprocess, bench, force=True, bulk=True, send=True)
    assert (len(bench.pacs.reports), len(bench.pacs.current)) == (2, 1)


def test_bulk_reprocessing_does_not_swallow_a_result_that_is_on_its_way(bench):
    bench.pacs.go_down()
    bench.process(*stand_in.films())
    bench.pacs.answer = None
    act(actions.reprocess, bench, force=True, bulk=True)
    assert len(bench.pacs.reports) == 1


def test_an_old_refusal_does_not_make_bulk_reprocessing_send_and_is_not_forgotten(any_bench):
    bench = any_bench
    bench.pacs.answer = lambda _: Outcome("refused", "No.")
    bench.process(*stand_in.films())
    act(actions.reprocess, bench, force=True, bulk=True)
    assert len(bench.pacs.tries) == 1
    with bench.node.database.read() as session:
        assert ids_matching(session, StudyFilter(delivery="failed")) == [bench.study.id]
    bench.pacs.answer = None
    act(actions.resend, bench)
    assert (len(bench.pacs.current), bench.alerts) == (1, [])


def test_resend_sends_the_same_bytes_and_clears_the_alert(any_bench):
    any_bench.pacs.answer = lambda _: Outcome("refused", "No.")
    any_bench.process(*stand_in.films())
    any_bench.pacs.answer = None
    assert act(actions.resend, any_bench) == 1
    first, second = any_bench.pacs.tries
    assert (first, any_bench.alerts) == (second, [])


def test_resend_reaches_a_destination_that_was_added_later(bench):
    bench.restart(send_to=[])
    bench.process(*stand_in.films())
    with pytest.raises(actions.Refused, match="No destination takes"):
        act(actions.resend, bench)
    bench.restart(send_to=[{"name": n, "address": PACS, "objects": ["sr"]} for n in "ab"])
    act(actions.resend, bench, destination="b")
    assert [name for name, _ in bench.pacs.tries] == ["b"]


def test_delete_leaves_only_the_audit_trail(any_bench):
    any_bench.pacs.go_down()
    any_bench.process(*stand_in.films(2))
    act(actions.delete, any_bench)
    assert not list(any_bench.node.store.root.rglob("*.dcm"))
    with any_bench.node.database.read() as session:
        tables = Base.metadata.tables.values()
        left = {table.name for table in tables if session.execute(table.select()).first()}
    assert left <= {"audit", "heartbeats", "tallies"}
    last = any_bench.rows(AuditEntry)[-1]
    assert (last.actor, last.action) == ("tester", "deleted")


def test_a_study_deleted_while_it_is_measured_stays_deleted(bench):
    bench.model.before = lambda: act(actions.delete, bench)
    bench.process(*stand_in.films())
    assert (bench.rows(Run), bench.pacs.tries) == ([], [])


def test_a_review_replaces_the_report_and_keeps_the_original(any_bench):
    any_bench.process(*stand_in.films())
    any_bench.review("rejected")
    assert (any_bench.study.status, any_bench.rows(MeasurementRow)) == ("declined", [])
    any_bench.work()
    original, review = any_bench.rows(Run)
    assert (original.status, review.reader, review.original_id) == ("measured", "Test Reader", 1)
    assert not read_report(*any_bench.pacs.current).measurements


def test_a_review_of_a_result_that_was_replaced_is_refused(bench):
    bench.process(*stand_in.films())
    seen = bench.study.run_id
    act(actions.reprocess, bench, force=True)
    with pytest.raises(actions.Refused, match="newer result"):
        bench.review(seen_run_id=seen)


def test_nothing_automatic_replaces_a_readers_work(bench):
    (film,) = stand_in.films()
    bench.process(film)
    reviewed = bench.review()
    with pytest.raises(actions.Refused, match="reader"):
        act(actions.reprocess, bench, force=True)
    bench.process(film)
    assert not bench.alerts
    bench.process(stand_in.repaint(film))
    assert (bench.study.run_id, bench.study.status) == (reviewed, "measured")
    assert "Images changed after the review" in bench.alerts[0]
    act(actions.dismiss_alerts, bench)
    assert not bench.alerts


def test_a_review_made_while_the_model_runs_stands(bench):
    bench.process(*stand_in.films())
    bench.model.before = bench.review
    act(actions.reprocess, bench, force=True)
    assert [run.reader for run in bench.rows(Run)] == [None, "Test Reader"]
    assert (len(bench.pacs.reports), len(bench.pacs.current)) == (2, 1)


@pytest.mark.parametrize("correction", [{"PatientID": "NEW"}, {"PatientName": "New^Phantom"}])
def test_a_review_follows_a_corrected_patient_but_is_not_sent_under_the_old(any_bench, correction):
    (film,) = stand_in.films()
    any_bench.pacs.go_down()
    any_bench.process(film)
    reviewed = any_bench.review()
    any_bench.work()
    any_bench.pacs.answer = None
    film.update(correction)
    any_bench.process(film)
    assert (any_bench.study.run_id, any_bench.pacs.reports) == (reviewed, [])
    with pytest.raises(actions.Refused, match="identity"):
        act(actions.resend, any_bench)
    any_bench.review()
    any_bench.work()
    (report,) = any_bench.pacs.reports
    assert (report.PatientID, report.PatientName) == (film.PatientID, film.PatientName)


def test_resending_what_failed_leaves_the_other_destinations_alone(bench):
    bench.restart(send_to=[{"name": n, "address": PACS, "objects": ["sr"]} for n in "ab"])
    bench.pacs.answer = lambda _: Outcome("refused" if bench.pacs.tries[-1][0] == "b" else "stored")
    bench.process(*stand_in.films())
    act(actions.reprocess, bench, force=True, bulk=True)
    bench.pacs.tries.clear()
    act(actions.resend, bench, failed=True)
    assert [name for name, _ in bench.pacs.tries] == ["b"]
