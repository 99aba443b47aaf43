from dicom_node.network.outcome import Outcome
from spine_db.queries.story import story
from spine_db.queries.trend import trend
from spine_db.tables import Heartbeat
from tests.support import stand_in
from tests.support.bench import PACS


def told(bench, study_id=1):
    with bench.node.database.read() as session:
        return story(session, study_id)


def where(bench):
    return " ".join(told(bench).whereabouts)


def test_a_study_is_followed_from_arrival_to_the_pacs(any_bench):
    bench = any_bench
    bench.receive(*stand_in.films())
    bench.work()
    assert where(bench) == "It will be measured in 5.0 s, unless more images come."
    bench.pacs.go_down()
    bench.work(5)
    assert where(bench).startswith(f"Still to send: 1 object to {PACS}. It does not answer.")
    assert told(bench).study.delivery == "pending"
    bench.pacs.answer = None
    bench.work(60)
    assert where(bench) == f"Sent 1 object to {PACS}."
    assert told(bench).study.delivery == "sent"
    assert told(bench).findings == bench.findings()


def test_a_study_that_nobody_can_measure_says_what_is_missing(bench):
    bench.receive(*stand_in.films())
    bench.work()
    bench.wait(10)
    assert where(bench) == "It cannot be measured, because no scheduler is running."
    with bench.node.database.write() as session:
        process = session.query(Heartbeat).one()
        process.role, process.queues = "scheduler", []
    assert where(bench) == "It cannot be measured, because no worker serves the cervical queue."


def test_a_refused_object_is_named_beside_those_that_arrived(bench):
    bench.restart(send_to=[{"address": PACS, "objects": ["sr", "pdf"]}])
    refusal = Outcome("refused", "It does not take that class.")
    bench.pacs.answer = lambda dataset: Outcome("stored") if dataset.Modality == "SR" else refusal
    bench.process(*stand_in.films())
    assert told(bench).whereabouts == (
        f"Sent 1 object (sr) to {PACS}.",
        f"Could not send 1 object (pdf) to {PACS}. It does not take that class.",
    )
    assert told(bench).study.delivery == "failed"


def test_a_study_of_something_else_says_why_nothing_was_sent(bench):
    bench.process(*stand_in.films(blank=True, BodyPartExamined="KNEE"))
    assert "not recognised as a spine study" in where(bench)


def test_a_trend_holds_one_patient_in_order_of_date(any_bench):
    bench = any_bench
    bench.process(*stand_in.films(seed=1, StudyDate="20240101"))
    bench.process(*stand_in.films(seed=2, StudyDate="20220101"))
    bench.process(*stand_in.films(seed=3, StudyDate="20230101", PatientBirthDate="19600101"))
    bench.process(*stand_in.films(seed=4, StudyDate="20230101", IssuerOfPatientID="ELSEWHERE"))
    with bench.node.database.read() as session:
        found = trend(session, 1)
        assert trend(session, 3) is None
    assert [visit.study_id for visit in found.visits] == [2, 1]
    (line,) = found.lines
    expected = [told(bench, study_id).findings.measurements[0].value for study_id in (2, 1)]
    assert [m.value for m in line.values] == expected
