import pytest
from pydicom import uid

from dicom_node.network.outcome import Outcome
from dicom_node.results.reading import read_report
from spine_db import jobs
from spine_db.tables import Delivery, Event, Job
from tests.support import stand_in
from tests.support.bench import PACS

STORED = Outcome("stored")


def states(bench):
    return [delivery.state for delivery in bench.rows(Delivery)]


def test_a_dead_pacs_is_tried_with_back_off_and_gets_the_same_bytes(any_bench):
    any_bench.pacs.go_down()
    any_bench.process(*stand_in.films())
    tries = []
    for _ in range(14):
        any_bench.work(1)
        tries.append(len(any_bench.pacs.tries))
    assert [tries.index(count) + 1 for count in (2, 3, 4)] == [2, 6, 14]
    for _ in range(36):
        any_bench.work(300)
    any_bench.pacs.answer = None
    any_bench.work(300)
    assert states(any_bench) == ["sent"]
    assert len(set(any_bench.pacs.tries)) == 1
    assert [event.kind for event in any_bench.rows(Event)] == ["received", "run", "retry", "sent"]


def test_a_pacs_that_is_back_gets_everything_at_once(bench):
    bench.pacs.go_down()
    bench.process(*stand_in.films())
    for _ in range(9):
        bench.work(300)
    bench.pacs.answer = None
    bench.process(*stand_in.films())
    assert len(bench.pacs.reports) == 2


def test_retries_run_out_and_the_admin_is_told(bench):
    bench.restart(send_to=[{"address": PACS, "objects": ["sr"], "retries": 2}])
    bench.pacs.go_down()
    bench.process(*stand_in.films())
    for _ in range(5):
        bench.work(300)
    assert (len(bench.pacs.tries), states(bench)) == (3, ["failed"])
    assert bench.alerts == [f"Could not send 1 sr to {PACS}. It does not answer."]


def test_a_warning_counts_as_stored(bench):
    bench.pacs.answer = lambda _: Outcome("stored", "Stored with warning status B000.")
    bench.process(*stand_in.films())
    assert (states(bench), bench.alerts) == (["sent"], [])
    assert "B000" in bench.rows(Event)[-1].text


def test_one_refused_class_is_shown_and_the_others_arrive(bench):
    bench.restart(send_to=[{"address": PACS, "objects": ["sr", "picture"]}])
    refused = Outcome("refused", "It takes no pictures.")
    bench.pacs.answer = lambda d: (
        refused if d.SOPClassUID == uid.SecondaryCaptureImageStorage else STORED
    )
    bench.process(*stand_in.films())
    bench.work(1000)
    assert (states(bench), len(bench.pacs.tries)) == (["sent", "failed"], 2)
    assert bench.alerts == [f"Could not send 1 picture to {PACS}. It takes no pictures."]


def test_each_destination_gets_its_own_kinds_and_a_note_in_their_place(bench):
    viewer = {"name": "viewer", "address": PACS, "objects": ["picture"]}
    bench.restart(send_to=[{"address": PACS, "objects": ["sr"]}, viewer])
    bench.process(*stand_in.films(), *stand_in.films(blank=True))
    bench.work(300)
    picture = uid.SecondaryCaptureImageStorage.encode()
    got = sorted((name, picture in content[:400]) for name, content in bench.pacs.tries)
    assert got == [(PACS, False)] * 2 + [("viewer", True)] * 2


def test_a_destination_that_hangs_cannot_take_every_thread(any_bench):
    names = "hanging", "well"
    any_bench.restart(send_to=[{"name": n, "address": PACS, "objects": ["sr"]} for n in names])
    any_bench.receive(*(stand_in.films()[0] for _ in range(4)))
    any_bench.wait(5)
    hanging = []
    while ids := any_bench.due():
        for job in any_bench.rows(Job, Job.id.in_(ids)):
            if job.target == "hanging":
                with any_bench.node.database.write() as session:
                    hanging.append(jobs.claim(session, job.id, any_bench.queues, 20))
            else:
                any_bench.performer.perform(job.id)
    assert (len(hanging), len(any_bench.pacs.tries)) == (2, 4)


def test_a_new_run_cancels_what_was_not_sent(any_bench):
    (film,) = stand_in.films()
    any_bench.pacs.go_down()
    any_bench.process(film)
    any_bench.pacs.answer = None
    any_bench.process(stand_in.repaint(film))
    any_bench.work(1000)
    assert states(any_bench) == ["cancelled", "sent"]
    assert read_report(*any_bench.pacs.reports).predecessors == ()


def test_a_report_that_may_have_arrived_is_named_by_the_next(bench):
    (film,) = stand_in.films()
    bench.process(film)
    bench.pacs.answer = lambda _: Outcome("retry", "It did not answer in time.")
    bench.process(stand_in.repaint(film))
    bench.pacs.answer = None
    bench.process(stand_in.repaint(film))
    assert len(read_report(*bench.pacs.current).predecessors) == 2


def test_a_sender_killed_after_storing_sends_the_same_object_again(bench):
    def store_and_die(dataset):
        bench.pacs.answer = None
        raise SystemExit

    bench.pacs.answer = store_and_die
    with pytest.raises(SystemExit):
        bench.process(*stand_in.films())
    bench.work(21)
    first, second = bench.pacs.tries
    assert first == second
    assert states(bench) == ["sent"]


def test_a_destination_that_is_no_longer_set_is_shown(bench):
    bench.pacs.go_down()
    bench.process(*stand_in.films())
    bench.restart(send_to=[])
    bench.work(300)
    assert states(bench) == ["failed"]
    assert "no such destination" in bench.alerts[0]


def test_a_lost_file_is_shown_and_not_retried_for_ever(bench):
    bench.pacs.go_down()
    bench.process(*stand_in.films())
    bench.node.store.remove("results")
    for _ in range(6):
        bench.work(300)
    assert not bench.rows(Job)
    assert "FileNotFoundError" in bench.alerts[0]
