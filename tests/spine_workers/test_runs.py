"""One current run a study: when a new one starts, and which may commit."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from pydicom import uid

from dicom_node.results.reading import read_report
from spine_db.tables import Instance, MeasurementRow, Run, Study
from spine_workers.housekeeping import keep_house
from tests.support import stand_in, wire


def test_the_report_the_table_and_the_findings_agree(any_bench):
    any_bench.process(*stand_in.films())
    (found,) = any_bench.findings().measurements
    (row,) = any_bench.rows(MeasurementRow)
    (reported,) = read_report(any_bench.pacs.reports[0]).measurements
    assert (row.name, row.level, row.value) == (found.name, found.level, found.value)
    assert (row.low, row.high) == found.interval
    assert reported.text == found.text
    (run,) = any_bench.rows(Run)
    assert (run.model_version, run.scanner) == ("1", "spinenode phantom")
    assert run.turnaround_seconds == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("pause", [0, 100])
def test_the_same_instance_twice_is_one_copy_and_one_run(any_bench, pause):
    (film,) = stand_in.films()
    any_bench.receive(film)
    any_bench.work(pause)
    any_bench.process(film)
    keep_house(any_bench.node)
    assert (any_bench.study.status, any_bench.study.images) == ("measured", 1)
    assert len(list(any_bench.node.store.root.glob("images/*/*"))) == 1
    assert len(any_bench.rows(Run)) == len(any_bench.pacs.tries) == any_bench.model.calls == 1


def test_the_same_pixels_in_another_transfer_syntax_start_no_run(bench):
    (film,) = stand_in.films()
    bench.process(film)
    film.compress(uid.RLELossless, generate_instance_uid=False)
    bench.process(film)
    assert len(bench.rows(Run)) == 1


def test_an_image_that_is_passed_over_starts_no_run(bench):
    images = stand_in.mri()
    bench.process(*images)
    (localiser, *_) = stand_in.mri(
        StudyInstanceUID=images[0].StudyInstanceUID, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]
    )
    bench.process(localiser)
    assert (bench.study.images, len(bench.rows(Run))) == (7, 1)


CHANGES = {
    "pixels": stand_in.repaint,
    "spacing": lambda film: film.update({"ImagerPixelSpacing": [0.4, 0.4]}),
    "accession": lambda film: film.update({"AccessionNumber": "A2"}),
    "name": lambda film: film.update({"PatientName": "Corrected^Phantom"}),
    "another image": lambda film: film.update({"SOPInstanceUID": uid.generate_uid()}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_changed_inputs_start_a_run_that_replaces_the_report(bench, change):
    (film,) = stand_in.films()
    bench.process(film)
    CHANGES[change](film)
    bench.process(film)
    first, second = bench.pacs.reports
    assert [run.revision for run in bench.rows(Run)] == [1, 2]
    assert read_report(second).predecessors == (first.SOPInstanceUID,)
    assert "2" in second.SeriesDescription
    assert {row.run_id for row in bench.rows(MeasurementRow)} == {bench.study.run_id}


def test_a_whole_image_after_a_truncated_one_is_measured(bench):
    (film,) = stand_in.films()
    bench.process(wire.encoded(film)[:-1000])
    assert bench.study.status == "declined"
    bench.process(film)
    assert bench.study.status == "measured"


def test_a_report_is_replaced_even_where_the_new_images_show_no_spine(bench):
    (film,) = stand_in.films(BodyPartExamined="")
    bench.process(film)
    film.PixelData = bytes(len(film.PixelData))
    bench.process(film)
    bench.work(300)
    (current,) = bench.pacs.current
    assert not read_report(current).measurements


def test_a_study_that_is_not_of_the_spine_sends_nothing(bench):
    bench.process(*stand_in.films(blank=True, BodyPartExamined="CHEST"))
    bench.work(300)
    assert (bench.study.status, bench.pacs.tries) == ("declined", [])


def test_a_run_on_inputs_that_are_no_longer_the_latest_does_not_commit(any_bench):
    first, second = stand_in.films(2)
    any_bench.receive_during_next_run(second)
    any_bench.process(first)
    assert (any_bench.study.status, any_bench.rows(Run)) == ("waiting", [])
    any_bench.work(5)
    assert len(any_bench.rows(Run)) == len(any_bench.pacs.reports) == 1
    assert len(any_bench.rows(Instance)) == any_bench.study.images == 2


def test_workers_given_one_message_make_one_result(any_bench):
    any_bench.receive(*stand_in.films())
    any_bench.wait(5)
    (job_id,) = any_bench.due()
    with ThreadPoolExecutor(4) as workers:
        list(workers.map(any_bench.performer.perform, [job_id] * 4))
    assert len(any_bench.rows(Run)) == any_bench.model.calls == 1


def test_a_worker_that_outlived_its_lease_commits_nothing(any_bench):
    def stall():
        any_bench.model.before = None
        any_bench.work(21)  # another worker takes the study over, and finishes first

    any_bench.model.before = stall
    any_bench.process(*stand_in.films())
    assert any_bench.model.calls == 2
    assert len(any_bench.rows(Run)) == len(any_bench.pacs.tries) == 1


def test_a_result_is_compared_with_the_same_patients_last_study(any_bench):
    for day in ("20200101", "20220101", "20260101"):
        any_bench.process(*stand_in.films(StudyDate=day))
    any_bench.process(*stand_in.films(StudyDate="20240101"))
    (measurement,) = any_bench.findings(any_bench.rows(Study)[-1]).measurements
    assert measurement.change.prior_date == "2022-01-01"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"PatientID": "OTHER"}),
        ({}, {"IssuerOfPatientID": "ELSEWHERE"}),
        ({}, {"PatientBirthDate": "19570924"}),
        ({"PatientID": ""}, {"PatientID": ""}),
        ({"PatientBirthDate": ""}, {"PatientBirthDate": ""}),
    ],
)
def test_no_comparison_unless_it_is_surely_the_same_patient(bench, before, after):
    bench.process(*stand_in.films(StudyDate="20200101", **before))
    bench.process(*stand_in.films(StudyDate="20240101", **after))
    assert bench.findings(bench.rows(Study)[-1]).measurements[0].change is None


def test_a_note_goes_out_once_a_later_image_names_the_spine(bench):
    first, *later = stand_in.mri(BodyPartExamined="")[3:]
    bench.process(first)
    bench.work(1000)
    assert bench.pacs.reports == []
    for image in later:
        image.SeriesDescription = "T2 SAG L-SPINE"
    bench.process(*later)
    bench.work(1000)
    assert (bench.study.status, len(bench.pacs.reports)) == ("declined", 1)
