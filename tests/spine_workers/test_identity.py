"""Corrected patients, and one study under two of them."""

import pytest

from dicom_node.network.outcome import Outcome
from dicom_node.results.reading import read_report
from spine_db.tables import MeasurementRow, Run, Study
from spine_models.findings import Review
from spine_workers import actions, pipeline
from tests.support import stand_in

CORRECTIONS = [{"PatientID": "CORRECTED"}, {"PatientName": "Corrected^Phantom"}]


def corrected(images, correction):
    for image in images:
        image.update(correction)
    return images


@pytest.mark.parametrize("correction", CORRECTIONS)
def test_nothing_goes_out_under_the_old_identity(any_bench, correction):
    images = stand_in.films(2)
    any_bench.pacs.go_down()
    any_bench.process(*images)
    any_bench.pacs.answer = None
    any_bench.receive(*corrected(images, correction))
    any_bench.work(3)  # the old report's next try falls here
    any_bench.work(1000)
    (report,) = any_bench.pacs.reports
    assert all(report[keyword].value == value for keyword, value in correction.items())
    assert (any_bench.study.images, any_bench.alerts) == (2, [])


@pytest.mark.parametrize("correction", CORRECTIONS)
@pytest.mark.parametrize("pause", [0, 60])
def test_a_correction_after_sending_replaces_the_report_and_is_told(any_bench, correction, pause):
    images = stand_in.films(2)
    any_bench.process(*images)
    for image in corrected(images, correction):
        any_bench.receive(image)
        any_bench.work(pause)
    any_bench.work(5)
    first, *later = any_bench.pacs.reports
    assert all(report[key].value == value for report in later for key, value in correction.items())
    assert first.SOPInstanceUID in read_report(*any_bench.pacs.current).predecessors
    assert {run.study_id for run in any_bench.rows(Run)} == {any_bench.study.id}
    (alert,) = any_bench.alerts
    assert "identity changed after a result was sent" in alert


def test_images_left_under_the_old_patient_send_nothing(bench):
    first, second = stand_in.films(2)
    bench.receive(first, second)
    bench.process(*corrected([second], CORRECTIONS[0]))
    bench.work(1000)
    assert [report.PatientID for report in bench.pacs.reports] == ["CORRECTED"]
    assert any("Nothing was sent" in alert for alert in bench.alerts)


def test_one_uid_under_two_patients_is_never_mixed(any_bench):
    ours = stand_in.films(StudyInstanceUID="1.2.3")
    theirs = stand_in.films(StudyInstanceUID="1.2.3", PatientID="OTHER")
    any_bench.process(*ours, *theirs)
    for study, (film,) in zip(any_bench.rows(Study), (ours, theirs), strict=True):
        assert (study.patient_id, study.images) == (film.PatientID, 1)
        assert any_bench.findings(study).views[0].image_uid == film.SOPInstanceUID
    assert ["more than one patient" in alert for alert in any_bench.alerts] == [True, True]


def test_patients_without_an_id_are_told_apart_by_name(bench):
    for name in ("First^Phantom", "Second^Phantom"):
        bench.receive(*stand_in.films(StudyInstanceUID="1.2.3", PatientID="", PatientName=name))
    bench.work(5)
    assert [study.images for study in bench.rows(Study)] == [1, 1]


def test_a_correction_that_is_taken_back_still_gives_one_report(bench):
    (film,) = stand_in.films()
    bench.receive(film)
    bench.receive(*corrected([film], {"PatientID": "MISTAKE"}))
    bench.process(*corrected([film], {"PatientID": stand_in.PATIENT_ID}))
    assert [report.PatientID for report in bench.pacs.reports] == [bench.study.patient_id]
    assert bench.study.patient_id == stand_in.PATIENT_ID


@pytest.mark.parametrize("was_sent", [False, True])
def test_images_moved_to_another_patient_s_study_are_no_longer_the_first_one_s(any_bench, was_sent):
    images = stand_in.films(2, StudyDate="20240101")
    if not was_sent:
        any_bench.pacs.go_down()
    any_bench.process(*images)
    any_bench.pacs.answer = None
    any_bench.receive(*corrected(images, {"PatientID": "RIGHT", "StudyInstanceUID": "1.2.4"}))
    any_bench.work(1000)
    assert [report.PatientID for report in any_bench.pacs.reports][was_sent:] == ["RIGHT"]
    assert sum("another patient's study" in alert for alert in any_bench.alerts) == 1
    assert any("after a result was sent" in alert for alert in any_bench.alerts) is was_sent

    any_bench.process(*stand_in.films(StudyDate="20250101"))
    assert any_bench.findings(any_bench.rows(Study)[-1]).measurements[0].change is None


def test_images_moved_to_another_study_of_the_same_patient_raise_no_alert(bench):
    images = stand_in.films()
    bench.process(*images)
    bench.process(*corrected(images, {"StudyInstanceUID": "1.2.4"}))
    assert (len(bench.pacs.current), bench.alerts) == (2, [])


def test_a_misfiled_study_is_in_no_cohort_and_goes_out_only_by_name(any_bench):
    bench, images = any_bench, stand_in.films()
    bench.pacs.answer = lambda _: Outcome("refused", "No.")
    bench.process(*images)
    bench.pacs.answer = None
    bench.process(*corrected(images, {"PatientID": "RIGHT", "StudyInstanceUID": "1.2.4"}))
    assert [row.study_id for row in bench.rows(MeasurementRow)] == [2]
    with pytest.raises(actions.Refused, match="another patient"):
        actions.resend(bench.node, 1, actor="test", failed=True)
    actions.resend(bench.node, 1, actor="test")
    assert sorted(row.study_id for row in bench.rows(MeasurementRow)) == [1, 2]


def test_corrected_details_reach_the_cohort_where_the_result_stands(any_bench):
    images = stand_in.films(StudyDate="20250101", PatientSex="M")
    any_bench.process(*images)
    any_bench.review()
    details = {"StudyDate": "20250601", "PatientSex": "F", "PatientBirthDate": "19900101"}
    any_bench.process(*corrected(images, details))
    (row,) = any_bench.rows(MeasurementRow)
    assert (str(row.study_date), row.sex, row.age_years) == ("2025-06-01", "F", 35)


def test_a_review_keeps_no_comparison_with_another_patient(bench):
    bench.process(*stand_in.films(seed=9, StudyDate="20240101"))
    bench.process(*(images := stand_in.films(StudyDate="20250101")))

    def accept():
        study = bench.rows(Study)[-1]
        verdict = Review(reader="test", verdict="accepted")
        findings = pipeline.revise(bench.findings(study), None, verdict)
        actions.record_review(
            bench.node, study.id, findings, seen_run_id=study.run_id, actor="test"
        )
        return bench.findings(bench.rows(Study)[-1])

    assert "2024-01-01" in accept().summary
    bench.process(*corrected(images, CORRECTIONS[0]))
    assert "2024-01-01" not in accept().model_dump_json()
