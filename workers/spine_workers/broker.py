"""The broker that needs no server: a kombu transport on an SQLite file.

kombu's own `sqla` transport takes the write lock and runs two ORM queries for each queue at every
poll, and never deletes a message. This one polls with a single read, so idle workers cost little.
"""

import json
import sqlite3
import threading
from collections.abc import Collection
from queue import Empty
from typing import Any

from kombu.transport import TRANSPORT_ALIASES, virtual
from sqlalchemy import make_url
from sqlalchemy.exc import OperationalError

from spine_db.database import sqlite_engine

SCHEME = "spinenode"
TRANSPORT_ALIASES[SCHEME] = f"{__name__}:Transport"


class Channel(virtual.Channel):  # type: ignore[misc]
    def __init__(self, connection: "Transport", **options: Any) -> None:
        super().__init__(connection, **options)
        # Not durable: the scheduler publishes again whatever a power cut loses.
        self._engine = sqlite_engine(make_url(connection.client.hostname), durable=False)
        self._file = self._engine.raw_connection()
        self._lock = threading.Lock()
        self._run("CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, queue, payload)")

    def close(self) -> None:
        super().close()
        self._file.close()
        self._engine.dispose()

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            cursor = self._file.cursor()
            cursor.execute(statement, values)
            rows = list(cursor.fetchall())
            self._file.commit()
        return rows

    def _put(self, queue: str, message: dict[str, Any], **_: Any) -> None:
        self._run("INSERT INTO messages VALUES (NULL, ?, ?)", queue, json.dumps(message))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        return self._take([queue])[0]

    def _get_many(self, queues: Collection[str], timeout: float | None = None) -> None:
        self.connection._deliver(*self._take(queues))

    def _take(self, queues: Collection[str]) -> tuple[Any, str]:
        oldest = f"SELECT id FROM messages WHERE queue IN ({','.join('?' * len(queues))}) LIMIT 1"
        take = f"DELETE FROM messages WHERE id = ({oldest}) RETURNING payload, queue"
        if not (self._run(oldest, *queues) and (taken := self._run(take, *queues))):
            raise Empty
        return json.loads(taken[0][0]), taken[0][1]

    def _size(self, queue: str) -> int:
        return len(self._run("SELECT id FROM messages WHERE queue = ?", queue))

    def _purge(self, queue: str) -> int:
        return len(self._run("DELETE FROM messages WHERE queue = ? RETURNING id", queue))


class Transport(virtual.Transport):  # type: ignore[misc]
    Channel = Channel
    can_parse_url = True
    driver_type = driver_name = "sqlite"
    polling_interval = 0.02
    connection_errors = (sqlite3.OperationalError, OperationalError)
