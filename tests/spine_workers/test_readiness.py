"""When a study is ready, and what is acknowledged, kept and ignored on the way there."""

import os
from pathlib import Path

import pydicom
import pynetdicom
import pytest
from pydicom import uid

from dicom_node.network.intake import OutOfResources, Transfer
from spine_db import index
from spine_db.files import FileStore
from spine_db.tables import AuditEntry, Event, Instance, Job, Run, Study, now
from spine_workers.indexing import index_arrivals
from spine_workers.models import Models
from spine_workers.scheduler import Scheduler
from tests.support import stand_in, wire
from tests.support.studies import enhanced

SHIPPED_MODELS = Models.current  # before a bench puts the stand-in in its place


def stored_files(bench):
    return sorted(path for path in bench.node.store.path("images").rglob("*") if path.is_file())


def test_a_study_waits_until_it_has_been_quiet(any_bench):
    first, second = stand_in.films(2)
    any_bench.receive(first)
    any_bench.work(4)
    any_bench.receive(second)
    any_bench.work(4)
    assert (any_bench.study.status, any_bench.study.images) == ("waiting", 2)
    any_bench.work(1)
    assert any_bench.study.status == "measured"
    assert len(any_bench.pacs.reports) == 1


def test_an_association_for_each_image_gives_one_result(bench):
    for image in stand_in.mri():
        bench.receive(image)
        bench.work(1)
    bench.work(5)
    assert len(bench.rows(Run)) == len(bench.pacs.reports) == 1
    assert bench.rows(Event)[0].text == "Received 6 objects from SCANNER@127.0.0.1."
    assert [entry.action for entry in bench.rows(AuditEntry)] == ["received", "sent"]


def test_a_burst_is_indexed_in_large_batches_but_before_anything_is_published(bench):
    first, second, third = stand_in.films(3)
    bench.receive(first)
    bench.scheduler.tick(patient=True)
    assert not bench.rows(Study)
    bench.wait(1)
    bench.receive(second)
    bench.scheduler.tick(patient=True)
    assert bench.study.images == 2
    bench.wait(5)
    bench.receive(third)
    bench.scheduler.tick(patient=True)
    assert (bench.study.images, bench.take()) == (3, [])


def begin_object(bench, transfer):
    path = bench.node.store.spool / f"{transfer.id}-partial"
    path.write_bytes(b"half an image")
    os.utime(path, (now().timestamp(),) * 2)
    return path


def test_an_image_in_flight_holds_its_study_and_no_other(any_bench):
    transfer = Transfer("SLOW", "127.0.0.1")
    any_bench.receive(*stand_in.films(), *stand_in.films(), transfer=transfer)
    partial = begin_object(any_bench, transfer)
    any_bench.work(30)
    assert [study.status for study in any_bench.rows(Study)] == ["measured", "waiting"]
    partial.unlink()
    any_bench.work()
    assert len(any_bench.pacs.reports) == 2


def test_half_an_image_from_a_killed_receiver_is_never_indexed(bench):
    transfer = Transfer("SCANNER", "127.0.0.1")
    bench.receive(*stand_in.films(), transfer=transfer)
    partial = begin_object(bench, transfer)
    bench.work(61)
    assert (bench.study.status, bench.study.images) == ("measured", 1)
    bench.work(601)
    assert not partial.exists()


@pytest.mark.parametrize(
    "study",
    [lambda: stand_in.films(blank=True), lambda: stand_in.mri()[:3]],
    ids=["declined", "axial"],
)
def test_a_decline_or_an_unfinished_study_waits_sixty_times_as_long(bench, study):
    bench.process(*study())
    bench.work(294)
    assert bench.study.run_id
    assert not bench.pacs.tries
    bench.work(1)
    assert len(bench.pacs.reports) == 1


def test_a_series_that_comes_minutes_later_gives_the_only_report(bench):
    images = stand_in.mri()
    bench.process(*images[3:])
    assert bench.study.status == "declined"
    bench.work(200)
    bench.process(*images[:3])
    bench.work(1000)
    assert bench.study.status == "measured"
    assert [run.revision for run in bench.rows(Run)] == [1, 1]
    (report,) = bench.pacs.reports
    assert "PredecessorDocumentsSequence" not in report


def test_the_file_and_its_name_are_synced_before_the_answer(bench, monkeypatch):
    synced = []

    def fsync(descriptor):
        synced.append((Path(f"/proc/self/fd/{descriptor}").resolve(), bench.node.store.arrivals()))

    monkeypatch.setattr(os, "fsync", fsync)
    bench.receive(*stand_in.films())
    (file, before), (folder, after) = synced
    assert (file.parent, len(before)) == (bench.node.store.spool, 0)
    assert (folder, len(after)) == (bench.node.store.incoming, 1)


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_bytes_are_kept_as_they_came_under_names_that_no_sender_chose(any_bench):
    (image,) = stand_in.films(StudyInstanceUID="1.2.3")
    content = wire.encoded(image).replace(b"1.2.3\0", b"../../")
    any_bench.receive(content, transfer=Transfer("../" + "é" * 200, "127.0.0.1"))
    any_bench.work(5)
    (file,) = stored_files(any_bench)
    assert file.read_bytes() == content
    assert set(file.stem) <= set("0123456789abcdef-")
    assert any_bench.study.study_uid == "../../"


@pytest.mark.parametrize("step", ["spine_db.index.add", "pathlib.Path.unlink"])
def test_indexing_that_is_cut_short_is_caught_up(any_bench, monkeypatch, step):
    def die(*_, **__):
        raise SystemExit

    any_bench.receive(*stand_in.films(2))
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(step, die)
        any_bench.scheduler.tick()
    any_bench.work(5)
    assert (any_bench.study.status, any_bench.study.images) == ("measured", 2)
    assert len(stored_files(any_bench)) == 2
    assert not any_bench.node.store.arrivals()


def test_an_object_that_breaks_the_index_is_shown_and_holds_up_no_other(bench, monkeypatch):
    def add(session, entries, quiet_seconds, real=index.add):
        if any(entry.study_uid == "1.2.3" for entry in entries):
            raise KeyError
        real(session, entries, quiet_seconds)

    monkeypatch.setattr(index, "add", add)
    bench.process(*stand_in.films(), *stand_in.films(StudyInstanceUID="1.2.3"), *stand_in.films())
    assert [study.status for study in bench.rows(Study)] == ["measured", "failed", "measured"]
    assert "failed to file this object" in bench.alerts[0]
    assert len(stored_files(bench)) == 3


def test_a_second_scheduler_is_harmless(any_bench):
    second = Scheduler(any_bench.node)
    any_bench.receive(*stand_in.films(2))
    seen_by_both = any_bench.node.store.arrivals()
    any_bench.scheduler.tick()
    index_arrivals(any_bench.node, seen_by_both)
    any_bench.wait(5)
    second.tick()
    any_bench.work()
    second.publisher.close()
    assert (any_bench.study.images, len(any_bench.pacs.reports)) == (2, 1)


def test_a_nearly_full_disk_refuses_and_recovers(bench, monkeypatch):
    bench.restart(storage={"min_free_gigabytes": 2})
    monkeypatch.setattr(FileStore, "free_bytes", lambda _: 1.9e9)
    with pytest.raises(OutOfResources):
        bench.receive(*stand_in.films())
    monkeypatch.setattr(FileStore, "free_bytes", lambda _: 2.1e9)
    bench.process(*stand_in.films())
    assert bench.study.status == "measured"


def test_our_own_results_come_back_and_start_nothing(bench):
    bench.restart(send_to=["PACS@127.0.0.1:104"])
    bench.process(*stand_in.mri())
    bench.receive(*bench.pacs.stored.values())
    bench.scheduler.tick()
    assert not bench.rows(Job)
    assert (bench.study.status, bench.study.images) == ("measured", 6)
    assert len(bench.rows(Instance)) == 6 + len(bench.pacs.stored) > 8


@pytest.mark.parametrize("pause", [0, 60])
def test_other_objects_in_a_study_are_kept_and_ignored(any_bench, pause):
    (film,) = stand_in.films()
    classes = uid.XRayRadiationDoseSRStorage, uid.EncapsulatedPDFStorage, "1.3.12.2.1107.5.9.1"
    others = [wire.image(sop_class=c, StudyInstanceUID=film.StudyInstanceUID) for c in classes]
    any_bench.receive(*others[:2])
    any_bench.work(pause)
    any_bench.process(film, others[2])
    study = any_bench.study
    assert (study.status, study.images, study.patient_id) == ("measured", 1, film.PatientID)
    assert len(stored_files(any_bench)) == 4
    assert not any_bench.alerts


def test_mr_and_radiographs_in_one_study_go_to_their_own_queues(bench):
    bench.receive(*stand_in.mri(StudyInstanceUID="1.2"), *stand_in.films(StudyInstanceUID="1.2"))
    bench.wait(5)
    (lumbar,), (cervical,) = bench.due("lumbar"), bench.due("cervical")
    bench.performer.perform(lumbar)
    bench.performer.perform(cervical)
    rows = [(study.kind, study.images, study.status) for study in bench.rows(Study)]
    assert rows == [("lumbar", 6, "measured"), ("cervical", 1, "measured")]
    assert not bench.alerts


def test_an_enhanced_image_is_an_input(bench):
    bench.process(enhanced(stand_in.mri()[:3]))
    assert bench.study.status == "measured"


def test_bad_input_gets_a_reason_and_the_other_studies_go_on(any_bench):
    bad = {
        "not a DICOM": b"plain text" * 30,
        "CT": wire.image(sop_class=uid.CTImageStorage, Modality="CT"),
        "cut short": wire.encoded(stand_in.films()[0])[:-1000],
        "position": wire.image(64),
    }
    any_bench.process(*bad.values(), *stand_in.films())
    *declined, good = any_bench.rows(Study)
    assert good.status == "measured"
    for words, study in zip(bad, declined, strict=True):
        assert study.status == "declined"
        assert words in study.reason
    assert len(stored_files(any_bench)) == 5


@pytest.mark.filterwarnings("ignore:.*(exceeds the maximum|Invalid value)")
def test_odd_and_over_long_values_are_indexed(any_bench):
    noise = os.urandom(4000).hex()
    odd = {"PatientID": noise, "AccessionNumber": "a\0b", "StudyInstanceUID": noise}
    any_bench.process(*stand_in.films(PatientBirthDate="0000", **odd))
    assert any_bench.study.status == "measured"
    assert any_bench.pacs.reports[0].PatientID == noise


def test_a_study_past_the_limit_on_images_is_declined_unread(bench, monkeypatch):
    bench.restart(limits={"images_per_study": 2})
    monkeypatch.delattr("spine_workers.pipeline.select")
    bench.process(*stand_in.films(3))
    assert bench.study.status == "declined"
    assert bench.study.reason == "The study has more than 2 images, the limit set for this node."


@pytest.mark.filterwarnings("ignore")
def test_the_dicom_libraries_own_files_are_all_kept_and_none_is_measured(bench, monkeypatch):
    monkeypatch.setattr(Models, "current", SHIPPED_MODELS)
    folders = [Path(pydicom.__file__).parent / "data", Path(pynetdicom.__file__).parent / "tests"]
    files = sorted(path for folder in folders for path in folder.rglob("*") if path.is_file())
    contents = [content for file in files if (content := file.read_bytes())[128:132] == b"DICM"]
    assert len(contents) > 100
    for content in contents:
        bench.process(content)
    assert {study.status for study in bench.rows(Study)} == {"declined"}
    received = bench.rows(Event, Event.kind == "received")
    assert sum(event.count for event in received) == len(contents)
