"""A node in the test's own process, moved a step at a time.

The file store, database, broker, scheduler, tasks and encoders are real. The model is a stand-in,
the PACS is a list, and the clock can be put forward.
"""

import time
from functools import partial
from io import BytesIO
from uuid import uuid4

import pytest
from pydicom import dcmread, uid
from sqlalchemy import select

from tests.support.wire import encoded

PACS = "PACS@127.0.0.1:104"


class ListPacs:
    """Set `answer` to a function from a data set to its outcome."""

    def __init__(self):
        self.answer = None
        self.tries = []  # (destination's name, content), stored or not
        self.stored = {}

    def send(self, destination, files, ae_title):
        from dicom_node.network.outcome import Outcome

        outcomes = []
        for content in (file.read_bytes() for file in files):
            dataset = dcmread(BytesIO(content))
            self.tries.append((destination.name, content))
            outcomes.append(self.answer(dataset) if self.answer else Outcome("stored"))
            if outcomes[-1].state == "stored":
                self.stored[dataset.SOPInstanceUID] = dataset
        return outcomes

    def go_down(self):
        from dicom_node.network.outcome import Outcome

        self.answer = lambda _: Outcome("retry", "It does not answer.", attempted=False)

    @property
    def reports(self):
        return reports_among(self.stored.values())

    @property
    def current(self):
        return current_reports(self.stored.values())


def reports_among(datasets):
    return [dataset for dataset in datasets if dataset.SOPClassUID == uid.ComprehensiveSRStorage]


def current_reports(datasets):
    """The reports that no other names as its predecessor."""
    reports = reports_among(datasets)
    replaced = {  # not by `read_report`, which takes minutes over a thousand whole reports
        named.ReferencedSOPInstanceUID
        for report in reports
        for study in report.get("PredecessorDocumentsSequence", ())
        for series in study.ReferencedSeriesSequence
        for named in series.ReferencedSOPSequence
    }
    return [report for report in reports if report.SOPInstanceUID not in replaced]


class Bench:
    def __init__(self, folder, monkeypatch, **settings):
        from tests.support import stand_in

        self.model = stand_in.install(monkeypatch.setattr)
        self.pacs = ListPacs()
        self._ahead_ns = 0
        self._started_ns, self._calls = time.time_ns(), 0
        # The clock stands still but for `wait`, so that a slow machine changes nothing.
        monkeypatch.setattr("spine_db.clock.time_ns", self._time_ns)
        self._settings = {
            "data": folder / "data",
            "send_to": [{"address": PACS, "objects": ["sr"]}],
            "storage": {"min_free_gigabytes": 0},
        }
        self.node = None
        self.restart(**settings)

    def _time_ns(self):
        self._calls += 1
        return self._started_ns + self._ahead_ns + 1000 * self._calls

    def restart(self, **settings):
        """Start again on the same data, with these settings changed."""
        from spine_workers.app import make_app
        from spine_workers.delivery import deliver
        from spine_workers.devices import Devices
        from spine_workers.heartbeat import Pulse
        from spine_workers.node import Node
        from spine_workers.scheduler import Scheduler
        from spine_workers.settings import Settings
        from spine_workers.tasks import Performer, all_tasks
        from spine_workers.worker import QUEUES

        self.close()
        self._settings |= settings
        self.node = Node.open(Settings(**self._settings))
        self.scheduler = Scheduler(self.node)
        self.tasks = all_tasks(Devices(self.node.settings.models, self.node.settings.device))
        self.tasks["deliver"] = partial(deliver, send=self.pacs.send)
        self.queues = QUEUES
        self.performer = Performer(self.node, QUEUES, self.tasks)
        self.broker = make_app(self.node.settings).connection_for_read()
        lasting = {"database": self.node.database, "lease_seconds": 1e9}
        Pulse(role="worker", queues=QUEUES, slots=1, **lasting).beat()

    def close(self):
        if self.node:
            self.broker.release()
            self.scheduler.publisher.close()
            self.node.database.close()

    def receive(self, *objects, transfer=None):
        """Store data sets or files' bytes as the receiver does, in one association."""
        from dicom_node.network.intake import Received, Transfer
        from spine_workers.intake import DiskIntake

        intake = DiskIntake(self.node.store, self.node.settings.storage)
        transfer = transfer or Transfer("SCANNER", "127.0.0.1")
        for item in objects:
            intake.check_space()
            path = intake.spool / f"{transfer.id}-{uuid4().hex}"
            size = path.write_bytes(item if isinstance(item, bytes) else encoded(item))
            intake.store(Received(transfer, path, size, "", "", ""))

    def receive_during_next_run(self, *objects):
        def arrive():
            self.model.before = None
            self.receive(*objects)
            self.scheduler.tick()

        self.model.before = arrive

    def wait(self, seconds):
        self._ahead_ns += int(seconds * 1e9)

    def take(self, *queues):
        """Take every message from the broker, and return the ids of their jobs."""
        ids = []
        channel = self.broker.default_channel
        for queue in queues or self.queues:
            while message := channel.basic_get(queue, no_ack=True):
                ids.append(message.decode()[0][0])
        return ids

    def due(self, *queues):
        """Let the scheduler take a turn, and take what it publishes."""
        self.scheduler.tick()
        return self.take(*queues)

    def work(self, seconds=0):
        """Let the seconds pass, and do all that is due then."""
        self.wait(seconds)
        while ids := self.due():
            for job_id in ids:
                self.performer.perform(job_id)

    def process(self, *objects):
        """Receive the objects, and work until their study has been quiet."""
        self.receive(*objects)
        self.work(self.node.settings.quiet_seconds)

    def rows(self, table, *where):
        with self.node.database.read() as session:
            first = table.__table__.primary_key.columns[0]
            return session.scalars(select(table).where(*where).order_by(first)).all()

    @property
    def study(self):
        """The only study."""
        from spine_db.tables import Study

        (study,) = self.rows(Study)
        return study

    def findings(self, study=None):
        from spine_db.tables import Run

        with self.node.database.read() as session:
            return session.get_one(Run, (study or self.study).run_id).findings

    def review(self, verdict="accepted", seen_run_id=None):
        """Record a reader's verdict on the only study, and return the new run's id."""
        from spine_models.findings import Review
        from spine_workers import actions, pipeline

        review = Review(reader="Test Reader", verdict=verdict)
        findings = pipeline.revise(self.findings(), None, review)
        seen = seen_run_id or self.study.run_id
        return actions.record_review(
            self.node, self.study.id, findings, seen_run_id=seen, actor="tester"
        )

    @property
    def alerts(self):
        from spine_db.tables import Event

        return [event.text for event in self.rows(Event, Event.alert)]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """On SQLite."""
    bench = Bench(tmp_path, monkeypatch)
    yield bench
    bench.close()


@pytest.fixture
def any_bench(tmp_path, monkeypatch, database_url):
    """On each database."""
    bench = Bench(tmp_path, monkeypatch, database_url=database_url)
    yield bench
    bench.close()
