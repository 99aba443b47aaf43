"""The processes of a node. Each function returns after SIGTERM or SIGINT."""

import logging
import signal
import threading
from collections.abc import Sequence

from dicom_node.network.receiver import Receiver
from spine_db.database import Database
from spine_workers.heartbeat import Pulse
from spine_workers.intake import DiskIntake
from spine_workers.node import Node, open_store
from spine_workers.settings import Settings, SettingsError

logger = logging.getLogger(__name__)


def receiver(settings: Settings) -> None:
    """It goes on storing while the database and the broker are away."""
    stop = _stop_signal()
    listener, store = settings.listener, open_store(settings)
    try:
        store.check()
    except OSError as error:
        raise SettingsError(
            f"The data folder {store.root} must be writable and allow hard links: {error.strerror}."
        ) from None
    with (
        Receiver(listener, DiskIntake(store, settings.storage)),
        _pulse(settings, Database(settings.database), "receiver").beating(),
    ):
        logger.info("Receiving as %s on %s:%s.", listener.ae_title, listener.host, listener.port)
        stop.wait()


def scheduler(settings: Settings) -> None:
    from spine_workers.scheduler import Scheduler

    stop = _stop_signal()
    node = Node.open(settings)
    with _pulse(settings, node.database, "scheduler").beating():
        logger.info("Scheduling.")
        Scheduler(node).run(stop)


def worker(settings: Settings, queues: Sequence[str]) -> None:
    from spine_workers.worker import run_worker

    run_worker(Node.open(settings), queues)


def _pulse(settings: Settings, database: Database, role: str) -> Pulse:
    return Pulse(database=database, lease_seconds=settings.work.lease_seconds, role=role)


def _stop_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # From a thread, because the handler may interrupt code that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop
