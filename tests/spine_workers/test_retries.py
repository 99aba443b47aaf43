"""Lost messages, dead workers and our own faults."""

import errno
import sys
import time
from types import SimpleNamespace

import pytest
from sqlalchemy.exc import OperationalError

from dicom_node.results.reading import read_report
from spine_db import jobs
from spine_db.tables import Job, Run, Study
from spine_models.folder import ModelError
from spine_workers import actions
from spine_workers.heartbeat import Pulse
from spine_workers.models import Models
from spine_workers.worker import stuck
from tests.support import stand_in


def raising(error):
    def fail():
        raise error

    return fail


def claim_and_die(bench):
    (job_id,) = bench.due()
    with bench.node.database.write() as session:
        return jobs.claim(session, job_id, bench.queues, 20)


def work_for_long(bench):
    for _ in range(8):
        bench.work(300)


def test_a_lost_message_is_published_again(bench, servers):
    bench.restart(**servers)
    bench.receive(*stand_in.films())
    bench.wait(5)
    assert bench.due()
    bench.work(3)
    assert bench.study.status == "waiting"
    bench.scheduler.replace_lost_messages()
    bench.work()
    assert len(bench.pacs.reports) == 1


def test_a_backlog_neither_uses_attempts_nor_multiplies_messages(bench, servers):
    bench.restart(**servers)
    bench.receive(*stand_in.films())
    for _ in range(10):
        bench.wait(3600)
        bench.scheduler.tick()
        bench.scheduler.replace_lost_messages()
    assert [job.attempts for job in bench.rows(Job)] == [0]
    assert len(bench.take()) == 1


def test_a_killed_workers_study_comes_again_after_its_lease(any_bench):
    any_bench.receive(*stand_in.films())
    any_bench.wait(5)
    claim_and_die(any_bench)
    any_bench.work(19)
    assert not any_bench.rows(Run)
    any_bench.work(2)
    assert len(any_bench.pacs.reports) == 1


def test_a_slow_task_keeps_its_lease_while_its_worker_lives(bench):
    pulse = Pulse(
        database=bench.node.database,
        lease_seconds=20,
        role="slow",
        claims=lambda: list(bench.performer.running),
    )

    def take_an_hour():
        for _ in range(12):
            pulse.beat()
            bench.work(15)

    bench.model.before = take_an_hour
    bench.process(*stand_in.films())
    assert bench.model.calls == len(bench.pacs.reports) == 1


@pytest.mark.parametrize(("deaths", "notes"), [(4, 1), (5, 0)])
def test_a_study_that_keeps_killing_its_worker_fails(any_bench, deaths, notes):
    any_bench.receive(*stand_in.films())
    for _ in range(deaths):
        any_bench.wait(21)
        claim_and_die(any_bench)
    work_for_long(any_bench)
    assert (any_bench.study.status, any_bench.model.calls) == ("failed", 0)
    assert "memory" in any_bench.alerts[0]
    assert len(any_bench.pacs.reports) == notes


def test_a_passing_fault_is_retried_after_a_back_off(bench):
    bench.model.before = raising(KeyError())
    bench.process(*stand_in.films())
    bench.model.before = None
    bench.work(1)
    assert bench.study.status == "waiting"
    bench.work(1)
    assert (bench.study.status, bench.alerts) == ("measured", [])


def test_a_lasting_fault_is_shown_without_its_message(bench):
    bench.model.before = raising(ValueError(stand_in.NAME))
    bench.process(*stand_in.films())
    work_for_long(bench)
    assert bench.model.calls == 4
    assert bench.study.reason == "The software failed on this study: ValueError."
    assert not read_report(bench.pacs.reports[0]).measurements


def test_a_failed_study_that_comes_again_is_tried_again_but_noted_once(bench):
    (film,) = stand_in.films()
    bench.model.before = raising(ModelError("The weights are missing."))
    for _ in range(2):
        bench.process(film)
        work_for_long(bench)
    assert "The weights are missing." in bench.study.reason
    assert len(bench.pacs.reports) == 1
    bench.model.before = None
    bench.process(film)
    assert read_report(*bench.pacs.current).measurements


def test_a_failed_reprocessing_leaves_the_good_result_standing(bench):
    bench.process(*stand_in.films())
    bench.model.before = raising(KeyError())
    actions.reprocess(bench.node, bench.study.id, actor="test", force=True)
    work_for_long(bench)
    assert (bench.study.status, len(bench.pacs.reports)) == ("measured", 1)
    assert "The earlier result stands." in bench.alerts[0]


def test_a_full_disk_uses_up_no_attempts(bench):
    bench.model.before = raising(OSError(errno.ENOSPC, "No space left on device"))
    bench.process(*stand_in.films())
    work_for_long(bench)
    bench.model.before = None
    bench.work(20)
    assert (bench.study.status, bench.alerts) == ("measured", [])


def test_a_database_that_restarts_under_a_run_uses_up_no_attempts(bench, monkeypatch):
    write, refusals = bench.node.database.write, []

    def unless_restarting():
        if refusals:
            raise refusals.pop()
        return write()

    monkeypatch.setattr(bench.node.database, "write", unless_restarting)
    bench.model.before = lambda: refusals.extend([OperationalError("", (), OSError())] * 2)
    bench.process(*stand_in.films())
    assert [(job.attempts, job.token) for job in bench.rows(Job)] == [(0, None)]
    bench.model.before = None
    bench.work(20)
    assert (bench.study.status, bench.alerts) == ("measured", [])


def test_a_study_too_large_for_the_gpu_runs_on_the_cpu(bench, monkeypatch):
    class OutOfMemoryError(RuntimeError):
        pass

    freed = []
    cuda = SimpleNamespace(empty_cache=lambda: freed.append(True))
    monkeypatch.setitem(
        sys.modules, "torch", SimpleNamespace(OutOfMemoryError=OutOfMemoryError, cuda=cuda)
    )
    on_gpu = stand_in.StandIn()
    on_gpu.before = raising(OutOfMemoryError())
    monkeypatch.setattr(
        Models, "current", lambda self, _: bench.model if self._device == "cpu" else on_gpu
    )
    bench.restart(device="cuda")
    bench.process(*stand_in.films())
    assert (bench.study.status, on_gpu.calls, freed) == ("measured", 1, [True])


def test_a_cuda_error_marks_the_worker_for_a_restart(bench):
    bench.model.before = raising(RuntimeError("CUDA error: an illegal memory access"))
    bench.process(*stand_in.films())
    assert bench.performer.broken


def test_a_task_past_the_time_limit_ends_its_worker(bench):
    bench.restart(work={"time_limit_seconds": 1e-6})
    verdicts = []
    bench.model.before = lambda: verdicts.append(stuck(bench.node, bench.queues, bench.performer))
    bench.process(*stand_in.films())
    assert verdicts == ["A task has passed the time limit"]


def test_a_worker_that_has_stopped_consuming_notices(bench):
    bench.performer.last_message = time.monotonic() - 61
    assert not stuck(bench.node, ["cervical"], bench.performer)
    bench.receive(*stand_in.films())
    bench.wait(5)
    bench.scheduler.tick()
    bench.wait(61)
    assert stuck(bench.node, ["cervical"], bench.performer)
    assert not stuck(bench.node, ["lumbar"], bench.performer)


def test_a_live_study_goes_before_bulk_work(any_bench):
    for _ in range(5):
        any_bench.process(*stand_in.films())
    for study in any_bench.rows(Study):
        actions.reprocess(any_bench.node, study.id, actor="test", force=True, bulk=True)
    any_bench.scheduler.tick()
    any_bench.process(*stand_in.films())
    assert [run.study_id for run in any_bench.rows(Run)[5:]] == [1, 6, 2, 3, 4, 5]
