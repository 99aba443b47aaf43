"""The fault run: waves of senders against a node whose parts are killed, flushed and restarted.

The seed fixes the studies, the faults of each wave and their moments. The scheduling of processes
is the machine's, so no two runs are quite alike.
"""

import os
import random
import signal
import sqlite3
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from hashlib import sha256
from io import BytesIO

from pydicom import dcmread
from sqlalchemy.exc import OperationalError

from spine_db.jobs import MEASURE
from spine_db.tables import Event, Instance, Job, Output, Run
from tests.support import wire
from tests.support.bench import current_reports, reports_among
from tests.support.environment import wait_until
from tests.support.node import RunningNode

SENDERS = 30
LATE_SHARE, TWICE_SHARE = 0.2, 0.1
PATIENCE_SECONDS = 600
SETTINGS = {
    "quiet_seconds": 0.3,
    "work": {"lease_seconds": 4, "retry_seconds": 0.5},
    "limits": {"idle_seconds": 5},
}
_APART = {"scheduler": (), "worker": ("--queue", "lumbar,cervical")}


class FaultRun:
    """With PostgreSQL and Redis, `apart` adds a second scheduler and worker beside `serve`."""

    def __init__(self, folder, pacs, *, seed, stand_in, postgresql=None, redis=None, apart=False):
        self.pacs, self.postgresql, self.redis = pacs, postgresql, redis
        self.random = random.Random(seed)
        self.faults, self.acknowledged = Counter(), {}
        urls = {"database_url": postgresql.new_database(), "broker_url": redis.url} if redis else {}
        destination = {"address": pacs.address, "objects": ["sr"], "timeout_seconds": 10}
        self.node = RunningNode(
            folder, stand_in=stand_in, send_to=[destination], **SETTINGS, **urls
        )
        self._apart = dict.fromkeys(_APART if apart else ())
        self._first_answer = threading.Event()

    def run(self, make_study, count, *, fault_share, spread_seconds):
        """`make_study(number, late)` gives data sets; if `late`, the last comes a wave later.

        Returns what `check` does. Each kind of fault strikes a wave with chance `fault_share`.
        """
        try:
            self.node.serve()
            wait_until(lambda: len({beat.pid for beat in self.node.alive()}) >= 4)
            late = []
            for start in range(0, count, SENDERS):
                parcels, late = [[content] for content in late], []
                for number in range(start, min(start + SENDERS, count)):
                    is_late = self.random.random() < LATE_SHARE
                    parcels.append([wire.encoded(image) for image in make_study(number, is_late)])
                    if is_late:
                        late.append(parcels[-1].pop())
                    if self.random.random() < TWICE_SHARE:
                        parcels.append(parcels[-1][:1])
                self._wave(parcels, fault_share, spread_seconds)
            self._wave([[content] for content in late], 0, 0)
            return self.check(self.node.settle(PATIENCE_SECONDS))
        finally:
            self.node.stop()

    def _wave(self, parcels, fault_share, spread_seconds):
        self._restart_what_runs_apart()
        self._first_answer.clear()
        faults = [
            (name, strike, self.random.uniform(0, 0.1 if "receiver" in name else spread_seconds))
            for name, strike in self._faults().items()
            if self.random.random() < fault_share
        ]
        with ThreadPoolExecutor(SENDERS) as senders, ThreadPoolExecutor(len(faults) + 1) as fate:
            tasks = [senders.submit(self._send, parcel) for parcel in parcels]
            tasks += [fate.submit(self._strike, *fault) for fault in faults]
        for task in tasks:
            task.result()
        self._restart_what_runs_apart()
        wait_until(self._has_nearly_caught_up, PATIENCE_SECONDS)

    def _has_nearly_caught_up(self):
        time.sleep(0.2)
        with suppress(OperationalError):
            unmeasured = self.node.rows(Job, Job.task == MEASURE)
            return not self.node.node.store.arrivals() and len(unmeasured) < SENDERS / 2

    def _send(self, contents):
        """As a scanner does: try again until acknowledged, and never after."""
        for content in contents:
            header = dcmread(BytesIO(content), stop_before_pixels=True)
            wait_until(lambda: self._store(header, content), PATIENCE_SECONDS)  # noqa: B023
            self.acknowledged[header.SOPInstanceUID] = _digest(content)
            self._first_answer.set()

    def _store(self, header, content):
        with (
            suppress(OSError, AssertionError),  # the receiver is dead, or dies under us
            wire.RawSender(self.node.port, sop_class=header.SOPClassUID) as sender,
        ):
            return sender.store(wire.data_set(content), sop_uid=header.SOPInstanceUID).Status == 0

    def _faults(self):
        faults = {
            f"{name} killed": lambda name=name: self._kill(name)
            for name in ("receiver", "scheduler", "measurer", "deliverer")
        }
        faults["PACS down"] = lambda: _outage(self.pacs)
        if not self.redis:
            return faults | {"broker flushed": self._flush_file}
        redis_is_up = threading.Lock()

        def with_redis(strike):
            with redis_is_up:
                strike()

        return (
            faults
            | {f"second {name} killed": self._apart[name].kill for name in self._apart}
            | {
                "broker flushed": lambda: with_redis(self.redis.flush),
                "Redis restarted": lambda: with_redis(lambda: _outage(self.redis)),
                "PostgreSQL restarted": lambda: _outage(self.postgresql),
            }
        )

    def _strike(self, name, strike, delay):
        self._first_answer.wait(PATIENCE_SECONDS)
        time.sleep(delay)
        strike()
        self.faults[name] += 1

    def _kill(self, name):
        os.kill(wait_until(lambda: self.node.child(name)), signal.SIGKILL)

    def _flush_file(self):
        file = self.node.settings.data / "broker.sqlite"
        with closing(sqlite3.connect(file, timeout=60)) as broker, broker:
            broker.execute("DELETE FROM messages")

    def _restart_what_runs_apart(self):
        """As systemd would."""
        for name, process in self._apart.items():
            if process is None or process.poll() is not None:
                self._apart[name] = self.node.launch(name, *_APART[name])

    def check(self, studies):
        """Counts of what happened, and of each kind of harm, which should all be zero."""
        node, store = self.node, self.node.node.store
        stored = {
            row.sop_uid: _digest(store.path(row.file).read_bytes()) for row in node.rows(Instance)
        }
        in_pacs = defaultdict(list)
        for report in reports_among(self.pacs.instances()):
            in_pacs[report.StudyInstanceUID].append(report)
        latest = {row.run_id: row.sop_uid for row in node.rows(Output, Output.kind == "sr")}
        current = {
            s.id: [r.SOPInstanceUID for r in current_reports(in_pacs[s.study_uid])] for s in studies
        }
        happened = {
            "studies": len(studies),
            "images acknowledged": len(self.acknowledged),
            "runs": len(node.rows(Run)),
            "reports in the PACS": sum(map(len, in_pacs.values())),
            **dict(sorted(self.faults.items())),
        }
        harm = {
            "images lost or altered": len(self.acknowledged.items() - stored.items()),
            "studies not measured": sum(study.status != "measured" for study in studies),
            "studies without exactly one current report": sum(
                len(c) != 1 for c in current.values()
            ),
            "current reports that are not the latest run's": sum(
                current[study.id] != [latest.get(study.run_id)] for study in studies
            ),
            "alerts for a person": len(node.rows(Event, Event.alert)),
        }
        return happened, harm


def _outage(server):
    server.stop()
    time.sleep(1)
    server.start()


def _digest(content):
    return sha256(wire.data_set(content)).digest()
