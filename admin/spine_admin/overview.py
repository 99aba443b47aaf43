"""A node's state at a glance, for `spinenode status`, the dashboard and the metrics."""

from dataclasses import dataclass
from shutil import disk_usage

from spine_db.jobs import DELIVER
from spine_db.queries import health
from spine_db.queries.activity import Activity, activity
from spine_db.queries.health import Alert, Process, Queue, Unsent
from spine_db.tables import StudyStatus
from spine_models.findings import Algorithm
from spine_workers.kinds import KINDS
from spine_workers.models import Models
from spine_workers.node import Node

_QUEUES = (*KINDS, DELIVER)


@dataclass(frozen=True)
class Disk:
    free_bytes: int
    total_bytes: int
    min_free_bytes: int  # with less, senders are told to try later


@dataclass(frozen=True)
class Overview:
    problems: tuple[str, ...]  # what keeps new studies from being received, measured or sent
    processes: tuple[Process, ...]
    queues: tuple[Queue, ...]
    studies: dict[StudyStatus, int]
    unsent: tuple[Unsent, ...]
    alert_count: int
    alerts: tuple[Alert, ...]  # the newest
    disk: Disk
    activity: Activity


def overview(node: Node, days: int = 1) -> Overview:
    with node.database.read() as session:
        alive, space = health.processes(session), disk(node)
        alert_count, alerts = health.alerts(session)
        return Overview(
            problems=_problems(alive, space),
            processes=alive,
            queues=tuple(health.queues(session, alive, _QUEUES)),
            studies=health.study_counts(session),
            unsent=tuple(health.unsent(session, node.settings.wanted)),
            alert_count=alert_count,
            alerts=tuple(alerts),
            disk=space,
            activity=activity(session, days),
        )


def problems(node: Node) -> tuple[str, ...]:
    with node.database.read() as session:
        return _problems(health.processes(session), disk(node))


def current_models(node: Node) -> dict[str, Algorithm]:
    """By kind. Raises `ModelError` for a folder that cannot be read."""
    models = Models(node.settings.models)
    return {name: models.current(kind).algorithm for name, kind in KINDS.items()}


def disk(node: Node) -> Disk:
    usage = disk_usage(node.store.root)
    return Disk(usage.free, usage.total, int(node.settings.storage.min_free_gigabytes * 1e9))


def _problems(alive: tuple[Process, ...], space: Disk) -> tuple[str, ...]:
    found = health.missing(alive, _QUEUES)
    if space.free_bytes < space.min_free_bytes:
        found.append("The disk is nearly full, so senders are told to try later.")
    return tuple(found)
