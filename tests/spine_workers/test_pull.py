import logging
from datetime import date

import pytest
from sqlalchemy import select

from dicom_node.network.receiver import Receiver
from spine_db import pulls
from spine_db.tables import AuditEntry, Fetch, Job, Pull, Study
from spine_workers import pull as pulling
from spine_workers.intake import DiskIntake
from spine_workers.pull_criteria import Criteria
from tests.support.environment import free_port
from tests.support.orthanc import running_orthanc
from tests.support.stand_in import NAME, PATIENT_ID, films, mri

MARCH = {"first": date(2020, 3, 1), "last": date(2020, 3, 3)}


def archive(pacs, *datasets):
    """Returns the study's UID."""
    for dataset in datasets:
        pacs.upload(dataset)
    return datasets[0].StudyInstanceUID


def three(pacs):
    return [archive(pacs, *films(StudyDate=f"2020030{day}")) for day in (1, 2, 3)]


def start(bench, *, send=False, per_hour=3600, **criteria):
    wanted = Criteria(**criteria).model_dump(mode="json")
    with bench.node.database.write() as session:
        return pulls.request(session, wanted, send=send, per_hour=per_hour, actor="tester").id


def change(bench, action, number):
    with bench.node.database.write() as session:
        action(session, session.get_one(Pull, number), "tester")


def finish(bench):
    for _ in range(60):
        bench.work(10)
        if not bench.rows(Job):
            return
    pytest.fail(f"Still waiting: {[pull.waiting_for for pull in bench.rows(Pull)]}")


def states(bench):
    return [fetch.state for fetch in bench.rows(Fetch)]


def test_a_range_of_dates_is_fetched_and_measured_and_nothing_goes_back(any_bench, orthanc, caplog):
    bench = any_bench
    bench.restart(archive=orthanc.address)
    wanted = {*three(orthanc), archive(orthanc, *mri(StudyDate="20200302"))}
    archive(orthanc, *films(StudyDate="20200304"))
    archive(orthanc, *films(StudyDate="20200302", Modality="CT"))
    caplog.set_level(logging.DEBUG)
    start(bench, **MARCH)
    finish(bench)
    assert {s.study_uid: (s.status, s.pulled) for s in bench.rows(Study)} == dict.fromkeys(
        wanted, ("measured", True)
    )
    assert [pull.state for pull in bench.rows(Pull)] == ["done"]
    assert not bench.pacs.tries
    assert wanted <= {e.study_uid for e in bench.rows(AuditEntry) if e.actor == "tester"}
    assert NAME not in caplog.text
    assert PATIENT_ID not in caplog.text


def test_c_move_brings_studies_to_the_receiver_and_send_returns_results(bench, orthanc):
    bench.restart(archive={"address": orthanc.address, "method": "move"}, port=free_port())
    orthanc.know("SPINENODE", bench.node.settings.port)
    wanted = archive(orthanc, *films(2, AccessionNumber="A1"))
    archive(orthanc, *films(AccessionNumber="A2"))
    start(bench, accessions=["A1", "A3"], send=True)
    settings = bench.node.settings
    with Receiver(settings.listener, DiskIntake(bench.node.store, settings.storage)):
        finish(bench)
    assert (bench.study.study_uid, bench.study.images, bench.study.pulled) == (wanted, 2, True)
    assert [report.StudyInstanceUID for report in bench.pacs.current] == [wanted]
    assert bench.rows(Pull)[0].unmatched == [1]


def test_kind_and_description_narrow_a_patients_studies(bench, orthanc):
    bench.restart(archive=orthanc.address)
    wanted = archive(orthanc, *films(StudyDescription="XR C-Spine lateral"))
    archive(orthanc, *films(StudyDescription="XR Chest"))
    archive(orthanc, *mri(StudyDescription="MR L-Spine"))
    archive(orthanc, *films(StudyDescription="XR C-Spine lateral", PatientID="OTHER"))
    start(bench, patient_ids=[PATIENT_ID], kinds=["cervical"], descriptions=["*SPINE*"])
    finish(bench)
    assert bench.study.study_uid == wanted


def test_the_rate_is_kept_and_a_restart_goes_on_where_it_was(bench, orthanc):
    bench.restart(archive=orthanc.address)
    three(orthanc)
    number = start(bench, per_hour=1, **MARCH)
    bench.work()
    bench.work(1800)
    assert states(bench) == ["fetched", "pending", "pending"]
    bench.restart()
    assert start(bench, per_hour=1, **MARCH) == number
    bench.work(1801)
    assert states(bench) == ["fetched", "fetched", "pending"]
    assert [fetch.attempts for fetch in bench.rows(Fetch)] == [1, 1, 0]


def test_a_cancelled_pull_stops_and_can_be_resumed(bench, orthanc):
    bench.restart(archive=orthanc.address)
    three(orthanc)
    number = start(bench, per_hour=60, **MARCH)
    bench.work()
    change(bench, pulls.cancel, number)
    finish(bench)
    assert bench.study.status == "measured"
    change(bench, pulls.resume, number)
    finish(bench)
    assert states(bench) == ["fetched"] * 3


def test_a_study_that_comes_by_itself_stays_live_and_is_not_fetched(bench, orthanc):
    bench.restart(archive=orthanc.address)
    archive(orthanc, *films(StudyDate="20200301"))
    archive(orthanc, *(live := films(StudyDate="20200302")))
    start(bench, per_hour=60, **MARCH)
    bench.work()
    bench.process(*live)
    finish(bench)
    start(bench, **MARCH)
    finish(bench)
    assert states(bench) == ["fetched", "known", "known", "known"]
    assert [report.StudyInstanceUID for report in bench.pacs.reports] == [live[0].StudyInstanceUID]


def test_pulling_waits_for_the_workers_and_live_studies_go_first(bench, orthanc, monkeypatch):
    monkeypatch.setattr(pulling, "MOST_UNMEASURED", 2)
    bench.restart(archive=orthanc.address, quiet_seconds=100)
    three(orthanc)
    start(bench, **MARCH)
    for _ in range(5):
        bench.work(2)
    assert states(bench) == ["fetched", "fetched", "pending"]
    bench.receive(*(live := films()))
    bench.wait(100)
    bench.performer.perform(bench.due("cervical")[0])
    measured = [study.study_uid for study in bench.rows(Study) if study.run_id]
    assert measured == [live[0].StudyInstanceUID]


def test_pulling_stops_well_before_the_disk_shuts_out_live_studies(bench, orthanc):
    watermark = bench.node.store.free_bytes() / 2e9
    bench.restart(archive=orthanc.address, storage={"min_free_gigabytes": watermark})
    three(orthanc)
    start(bench, **MARCH)
    bench.process(*films())
    assert states(bench) == ["pending"] * 3
    assert "disk" in bench.rows(Pull)[0].waiting_for
    assert bench.study.status == "measured"
    bench.restart(storage={"min_free_gigabytes": 0})
    finish(bench)
    assert states(bench) == ["fetched"] * 3


def test_an_archive_that_is_down_for_hours_costs_no_study(bench, tmp_path):
    with running_orthanc(tmp_path) as pacs:
        bench.restart(archive=pacs.address)
        three(pacs)
        start(bench, **MARCH)
        bench.work()
        pacs.stop()
        for _ in range(12):
            bench.work(1000)
        assert "connection refused" in bench.rows(Pull)[0].waiting_for
        with bench.node.database.read() as session:
            uids = session.scalars(select(Fetch.study_uid).order_by(Fetch.id))
            assert [pulls.origin(session, uid) for uid in list(uids)] == [False, None, None]
        pacs.start()
        finish(bench)
    assert states(bench) == ["fetched"] * 3


def test_a_study_that_cannot_be_had_fails_alone_and_can_be_tried_again(bench, orthanc):
    bench.restart(archive=orthanc.address, limits={"object_megabytes": 1})
    archive(orthanc, *films(side=800, StudyDate="20200301"))
    archive(orthanc, *films(StudyDate="20200302"))
    number = start(bench, **MARCH)
    finish(bench)
    assert [(f.state, f.attempts) for f in bench.rows(Fetch)] == [("failed", 3), ("fetched", 1)]
    assert "could not send" in bench.rows(Fetch)[0].error
    bench.restart(limits={})
    change(bench, pulls.resume, number)
    finish(bench)
    assert states(bench) == ["fetched"] * 2


def test_a_search_that_stays_cut_short_is_recorded(bench, tmp_path):
    with running_orthanc(tmp_path, LimitFindResults=2) as pacs:
        bench.restart(archive=pacs.address)
        three(pacs)
        archive(pacs, *films(PatientID="OTHER"))
        start(bench, patient_ids=[PATIENT_ID, "OTHER"])
        finish(bench)
    assert bench.rows(Pull)[0].unanswered == [0]
    assert states(bench) == ["fetched"] * 3


def test_priors_are_fetched_and_the_new_report_compares_with_them(any_bench, orthanc):
    bench = any_bench
    bench.restart(archive=orthanc.address, fetch_priors=True)
    neck = {"StudyDescription": "HWS seitlich"}
    prior = archive(orthanc, *films(seed=1, StudyDate="20190101", **neck))
    archive(orthanc, *films(StudyDate="20190601", StudyDescription="Thorax"))
    archive(orthanc, *films(StudyDate="20190701", PatientBirthDate="19600101", **neck))
    archive(orthanc, *mri(StudyDate="20190801", **neck))
    archive(orthanc, *films(StudyDate="20210101", **neck))
    archive(orthanc, *(live := films(StudyDate="20200101", StudyDescription="Neck")))
    bench.process(*live)
    assert len(bench.pacs.reports) == 1  # the reader does not wait for the archive
    finish(bench)
    study, fetched = bench.rows(Study)
    assert (fetched.study_uid, fetched.status) == (prior, "measured")
    assert bench.findings(study).measurements[0].change
    assert [report.StudyInstanceUID for report in bench.pacs.reports] == [study.study_uid] * 2
    assert len(bench.pacs.current) == len(bench.rows(Pull)) == 1


@pytest.mark.parametrize("patient", [{}, {"PatientID": "*"}, {"PatientBirthDate": ""}])
def test_with_no_prior_to_be_had_there_is_one_report(bench, orthanc, patient):
    bench.restart(archive=orthanc.address, fetch_priors=True)
    archive(orthanc, *films(StudyDate="20190101", PatientID="OTHER"))
    bench.process(*films(**patient))
    finish(bench)
    assert not bench.rows(Fetch)
    assert len(bench.pacs.reports) == 1
