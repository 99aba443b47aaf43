"""The border of every task: claim the job, do it, and record it if it fails."""

import errno
import logging
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial

from sqlalchemy.exc import OperationalError

from spine_db import jobs, timeline
from spine_db.jobs import Claim
from spine_db.tables import EventKind, Study, StudyStatus, now
from spine_models.folder import ModelError
from spine_workers.delivery import deliver
from spine_workers.devices import Devices
from spine_workers.encoding import encode_review
from spine_workers.measuring import measure
from spine_workers.node import Node
from spine_workers.pull import advance_pull

logger = logging.getLogger(__name__)

DATABASE_PATIENCE = 6  # leases

Task = Callable[[Node, Claim], None]


def all_tasks(devices: Devices) -> dict[str, Task]:
    return {
        jobs.MEASURE: partial(measure, devices=devices),
        jobs.ENCODE: encode_review,
        jobs.DELIVER: deliver,
        jobs.PULL: advance_pull,
    }


class Performer:
    """Does the jobs that messages name, from any number of threads."""

    def __init__(self, node: Node, queues: Collection[str], tasks: Mapping[str, Task]) -> None:
        self._node, self._queues, self._tasks = node, queues, tasks
        self.running: dict[Claim, float] = {}  # since when, by the monotonic clock
        self.last_message = time.monotonic()
        self.broken = False  # a CUDA error spoils its process for good

    def perform(self, job_id: int) -> None:
        self.last_message = time.monotonic()
        lease_seconds = self._node.settings.work.lease_seconds
        try:
            with self._node.database.write() as session:
                claim = jobs.claim(session, job_id, self._queues, lease_seconds)
            if claim:
                self._attempt(claim)
        except OperationalError:
            logger.warning(
                "The database cannot be written to; the job will come again.", extra={"job": job_id}
            )

    def _attempt(self, claim: Claim) -> None:
        self.running[claim] = time.monotonic()
        try:
            self._tasks[claim.task](self._node, claim)
        except Exception as error:  # the one catch-all: this job is recorded and the others go on
            logger.exception("Task %s failed.", claim.task, extra={"job": claim.job_id})
            self._wait_for_database()
            self._hand_back(claim, error)
            self.broken |= isinstance(error, RuntimeError) and "CUDA error" in str(error)
        finally:
            del self.running[claim]
            self.last_message = time.monotonic()

    def _wait_for_database(self) -> None:
        """A job that is not handed back looks like one that killed its worker, and costs a try."""
        deadline = time.monotonic() + DATABASE_PATIENCE * self._node.settings.work.lease_seconds
        while time.monotonic() < deadline:
            with suppress(OperationalError), self._node.database.write():
                return
            time.sleep(0.2)

    def _hand_back(self, claim: Claim, error: Exception) -> None:
        work = self._node.settings.work
        # Any other message might quote the patient's name.
        why = str(error).rstrip(".") if isinstance(error, ModelError) else type(error).__name__
        blameless = isinstance(error, OperationalError) or (
            isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        )
        wait = work.lease_seconds if blameless else work.back_off(claim.attempts)
        with self._node.database.write() as session:
            due_at = now() + timedelta(seconds=wait)
            held = jobs.release(session, claim, due_at=due_at, error=why, fresh=blameless)
            if held and claim.task == jobs.MEASURE:
                study = session.get_one(Study, claim.subject)
                study.status = StudyStatus.WAITING
                if not blameless:
                    text = f"Try {claim.attempts} failed: {why}."
                    timeline.note(session, study, EventKind.RETRY, text)
