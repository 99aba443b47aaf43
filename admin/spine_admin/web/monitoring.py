"""For monitors: two probes, and Prometheus metrics read from the database at each scrape."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy.exc import OperationalError

from spine_admin.overview import Overview, overview, problems
from spine_admin.web.visitors import TheNode, Viewer
from spine_db.queries.health import ROLES
from spine_models.findings import Status
from spine_workers.kinds import KINDS

router = APIRouter()
Labels = TypeVar("Labels", bound=tuple[str, ...])


@router.get("/healthz")
@router.head("/healthz", include_in_schema=False)
def healthz(node: TheNode) -> JSONResponse:
    """200 if a study sent now would be measured; else 503, with the problems. Needs no login."""
    try:
        found = problems(node)
    except OperationalError:
        found = ("The database does not answer.",)
    body = {"status": "unhealthy" if found else "ok", "problems": found}
    return JSONResponse(body, 503 if found else 200)


@router.get("/livez")
@router.head("/livez", include_in_schema=False)
async def livez() -> JSONResponse:
    """200 while the web process itself runs. Needs no login."""
    return JSONResponse({"status": "ok"})


@router.get("/metrics", response_class=Response)
def metrics(node: TheNode, _: Viewer) -> Response:
    """Prometheus metrics of the whole node."""
    try:
        state = overview(node)
    except OperationalError:
        state = None
    return Response(generate_latest(_Scrape(state)), media_type="text/plain; version=0.0.4")


@dataclass(frozen=True)
class _Scrape(Collector):
    state: Overview | None

    def collect(self) -> Iterable[Metric]:
        yield _gauge("database_up", "Whether the database answers.", float(bool(self.state)))
        if self.state:
            yield from _now(self.state)
            yield from _lately(self.state)


def _now(state: Overview) -> Iterator[Metric]:
    roles = [process.role for process in state.processes]
    alive = {(role,): roles.count(role) for role in ROLES}
    yield _gauges("processes", "Processes with a live heartbeat.", ["role"], alive)
    for field, about in {
        "workers": "Workers that serve the queue.",
        "depth": "Jobs that are due or in hand.",
        "oldest_seconds": "Time since the oldest live job fell due.",
    }.items():
        values = {(queue.name,): getattr(queue, field) for queue in state.queues}
        yield _gauges(f"queue_{field}", about, ["queue"], values)
    counts = {(str(status),): count for status, count in state.studies.items()}
    yield _gauges("studies", "Studies on the node.", ["status"], counts)
    unsent = {
        (entry.destination, name): getattr(entry, name)
        for entry in state.unsent
        for name in ("pending", "failed")
    }
    yield _gauges("deliveries", "Objects not sent.", ["destination", "state"], unsent)
    yield _gauge("alerts", "Alerts that wait for an admin.", state.alert_count)
    yield _gauge("disk_free_bytes", "Free space in the data folder.", state.disk.free_bytes)
    yield _gauge("disk_min_free_bytes", "Senders are refused below.", state.disk.min_free_bytes)


def _lately(state: Overview) -> Iterator[Metric]:
    lately = state.activity
    if lately.last_arrival:
        at = lately.last_arrival.timestamp()
        yield _gauge("last_arrival_timestamp_seconds", "When the last study came.", at)
    yield _gauge("recent_arrivals", "Studies that came in 24 hours.", lately.arrived)
    outcomes = {(kind, str(status)): 0 for kind in KINDS for status in Status}
    outcomes |= {(entry.kind, str(entry.status)): entry.count for entry in lately.outcomes}
    yield _gauges("recent_studies", "Spine results in 24 hours.", ["kind", "status"], outcomes)
    waits = {("0.5",): lately.median_turnaround_seconds, ("0.95",): lately.p95_turnaround_seconds}
    known = {quantile: seconds for quantile, seconds in waits.items() if seconds is not None}
    yield _gauges("turnaround_seconds", "Last image to result, in 24 hours.", ["quantile"], known)


def _gauge(name: str, about: str, value: float) -> Metric:
    return GaugeMetricFamily(f"spinenode_{name}", about, value)


def _gauges(name: str, about: str, labels: list[str], values: Mapping[Labels, float]) -> Metric:
    family = GaugeMetricFamily(f"spinenode_{name}", about, labels=labels)
    for key, value in values.items():
        family.add_metric(key, value)
    return family
