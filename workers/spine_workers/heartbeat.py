"""A process's sign of life in the database, which also renews the leases that it holds."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete
from sqlalchemy.exc import DBAPIError

from spine_db import jobs
from spine_db.database import Database
from spine_db.jobs import Claim
from spine_db.tables import Heartbeat, now

logger = logging.getLogger(__name__)

BEATS_A_LEASE = 4


@dataclass(frozen=True, kw_only=True)
class Pulse:
    database: Database
    lease_seconds: float
    role: str
    queues: Collection[str] = ()
    device: str | None = None
    slots: int = 0
    claims: Callable[[], Collection[Claim]] = tuple

    @property
    def name(self) -> str:
        return f"{self.role}@{socket.gethostname()}:{os.getpid()}"

    def beat(self) -> None:
        claims = self.claims()
        with self.database.write() as session:
            jobs.renew(session, claims, self.lease_seconds)
            session.merge(
                Heartbeat(
                    name=self.name,
                    role=self.role,
                    host=socket.gethostname(),
                    pid=os.getpid(),
                    queues=list(self.queues),
                    device=self.device,
                    slots=self.slots,
                    busy=len(claims),
                    seen_at=now(),
                    expires_at=now() + timedelta(seconds=self.lease_seconds),
                )
            )

    @contextmanager
    def beating(self) -> Iterator[None]:
        """Beat from a thread. A database that is away stops nothing."""
        stop = threading.Event()

        def run() -> None:
            away = False
            while not stop.is_set():
                try:
                    self.beat()
                    away = False
                except DBAPIError:
                    if not away:
                        logger.warning(
                            "The database cannot be written to, so there is no heartbeat."
                        )
                    away = True
                stop.wait(self.lease_seconds / BEATS_A_LEASE)
            with suppress(DBAPIError), self.database.write() as session:
                session.execute(delete(Heartbeat).filter_by(name=self.name))

        thread = threading.Thread(target=run, name="heartbeat", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join(5)
