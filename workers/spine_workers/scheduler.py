"""The scheduler: index what arrived, publish what is due, and keep house.

It holds nothing that is not in the database or the file store, so any number may run.
"""

import logging
import threading
import time
from collections import defaultdict
from datetime import timedelta

from sqlalchemy.exc import DBAPIError, OperationalError

from spine_db import backlog
from spine_db.tables import Job, now
from spine_workers.app import BrokerUnusable, Publisher
from spine_workers.housekeeping import keep_house
from spine_workers.indexing import index_arrivals
from spine_workers.node import Node

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.05
BURST_SECONDS = 1.0
RECOUNT_SECONDS = 2.0
HOUSEKEEPING_SECONDS = 30.0
PAUSE_SECONDS = 1.0  # after a fault


class Scheduler:
    def __init__(self, node: Node) -> None:
        self._node = node
        self.publisher = Publisher(node.settings)

    def run(self, stop: threading.Event) -> None:
        next_recount = next_housekeeping = 0.0
        fault = None
        while not stop.wait(PAUSE_SECONDS if fault else TICK_SECONDS):
            try:
                # First, so that a full disk is freed even while nothing else works.
                if time.monotonic() >= next_housekeeping:
                    next_housekeeping = time.monotonic() + HOUSEKEEPING_SECONDS
                    if keep_house(self._node):
                        next_housekeeping = 0.0
                self.tick(patient=True)
                if time.monotonic() >= next_recount:
                    self.replace_lost_messages()
                    next_recount = time.monotonic() + RECOUNT_SECONDS
            except (BrokerUnusable, DBAPIError, OSError) as error:
                if not isinstance(error, type(fault)):
                    logger.error(
                        "Scheduling is held up, and will go on by itself. %s", _cause(error)
                    )
                fault = error
            else:
                if fault:
                    logger.info("Scheduling goes on.")
                fault = None
        self.publisher.close()

    def tick(self, *, patient: bool = False) -> None:
        """With `patient`, a burst is left to grow while no job is due: large batches cost less."""
        node = self._node
        # In this order: all that was whole by `at` gets indexed, and the rest is seen in flight.
        at = now()
        in_flight = node.store.in_flight(node.settings.limits.idle_seconds)
        arrivals = node.store.arrivals()

        def due() -> list[int]:
            with node.database.read() as session:
                return backlog.to_publish(session, at, in_flight)

        patience = timedelta(seconds=min(BURST_SECONDS, node.settings.quiet_seconds / 2))
        streaming = arrivals and arrivals[-1].at > at - timedelta(seconds=TICK_SECONDS)
        if patient and streaming and arrivals[0].at > at - patience and not due():
            return
        index_arrivals(node, arrivals)
        self._publish(due())

    def replace_lost_messages(self, older_than_seconds: float = RECOUNT_SECONDS) -> None:
        """Publish again to each queue that holds fewer messages than it should."""
        cutoff = now() - timedelta(seconds=older_than_seconds)
        queues: dict[str, list[Job]] = defaultdict(list)
        with self._node.database.read() as session:
            for job in backlog.published(session):
                queues[job.queue].append(job)
        for queue, waiting in queues.items():
            old = [job.id for job in waiting if job.published_at and job.published_at <= cutoff]
            if old and self.publisher.depth(queue) < len(waiting):
                self._publish(old)

    def _publish(self, job_ids: list[int]) -> None:
        if job_ids:
            with self._node.database.write() as session:
                marked = backlog.mark_published(session, job_ids, now())
            for job in marked:
                self.publisher.publish(job)


def _cause(error: Exception) -> str:
    if isinstance(error, OperationalError):
        return f"The database says: {' '.join(str(error.orig).split())}"
    if isinstance(error, DBAPIError):  # whose message may quote a row
        return f"The database gave {type(error.orig).__name__}."
    return str(error)
