"""A Celery worker on chosen queues.

One that runs models is a single process with a single task at a time, so it loads each model once
and never forks with CUDA open. One that only sends uses threads.
"""

import logging
import os
import signal
import threading
import time
from collections.abc import Sequence
from datetime import timedelta

from celery.worker import state
from sqlalchemy.exc import DBAPIError

from spine_db import backlog, jobs
from spine_db.tables import now
from spine_workers.app import make_app, task_name
from spine_workers.devices import Devices
from spine_workers.heartbeat import BEATS_A_LEASE, Pulse
from spine_workers.kinds import KINDS
from spine_workers.node import Node
from spine_workers.tasks import Performer, all_tasks

logger = logging.getLogger(__name__)

QUEUES = (*KINDS, jobs.DELIVER, jobs.PULL)
GAVE_UP = 70  # the exit status of a worker that wants to be started again


def run_worker(node: Node, queues: Sequence[str]) -> None:
    """Returns after SIGTERM or SIGINT, once the work in hand is done."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: setattr(state, "should_stop", 0))  # a warm shutdown
    settings = node.settings
    has_models = any(queue in KINDS for queue in queues)
    devices, slots = Devices(settings.models, settings.device), 1
    if has_models:
        devices.warm_up()
    elif jobs.DELIVER in queues:
        slots += backlog.JOBS_A_DESTINATION * len(settings.send_to)

    tasks = all_tasks(devices)
    performer = Performer(node, queues, tasks)
    app = make_app(settings)
    app.set_current()
    app.set_default()  # for the pool's threads
    for task in tasks:

        @app.task(name=task_name(task), shared=False, lazy=False)  # type: ignore[untyped-decorator]
        def perform(job_id: int) -> None:
            performer.perform(job_id)
            if performer.broken:
                _give_up("CUDA has failed")

    pulse = Pulse(
        database=node.database,
        lease_seconds=settings.work.lease_seconds,
        role="worker",
        queues=queues,
        device=settings.device if has_models else None,
        slots=slots,
        claims=lambda: list(performer.running),
    )
    # Not `app.Worker`, which adds banners, its own logging and signals for a terminal.
    worker = app.WorkController(
        hostname=pulse.name,
        queues=list(queues),
        pool_cls="solo" if slots == 1 else "threads",
        concurrency=slots,
        # Threads' acks reach Redis up to a second late, which must not hold back the next message.
        prefetch_multiplier=1 if slots == 1 else 8,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    threading.Thread(target=_watch, args=(node, queues, performer), daemon=True).start()
    with pulse.beating():
        logger.info("Working on %s.", ", ".join(queues))
        worker.start()
    if worker.exitcode:
        _give_up("Celery has failed")


def _watch(node: Node, queues: Sequence[str], performer: Performer) -> None:
    while True:
        time.sleep(node.settings.work.lease_seconds / BEATS_A_LEASE)
        if why := stuck(node, queues, performer):
            _give_up(why)


def stuck(node: Node, queues: Sequence[str], performer: Performer) -> str | None:
    """Why only a new process can go on, if that is so."""
    work = node.settings.work
    if starts := list(performer.running.values()):
        overdue = time.monotonic() - min(starts) > work.time_limit_seconds
        return "A task has passed the time limit" if overdue else None
    patience = 3 * work.lease_seconds
    if time.monotonic() - performer.last_message < patience:
        return None
    try:
        with node.database.read() as session:
            waiting = backlog.published(session)
    except DBAPIError:
        return None
    cutoff = now() - timedelta(seconds=patience)
    deaf = any(j.queue in queues and j.published_at and j.published_at < cutoff for j in waiting)
    return "Messages are waiting and none is coming in" if deaf else None


def _give_up(why: str) -> None:
    logger.error("%s, so this worker ends, to be started again.", why)
    os._exit(GAVE_UP)
