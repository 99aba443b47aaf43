"""The Celery app, and the scheduler's side of it. A message is a task's name and a job's id."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from celery import Celery
from kombu import Connection
from kombu.exceptions import OperationalError

from spine_db.tables import Job
from spine_workers import broker
from spine_workers.settings import Settings


class BrokerUnusable(Exception):
    """The broker cannot be reached."""


def make_app(settings: Settings) -> Celery:
    app = Celery("spinenode", set_as_current=False, fixups=[])
    url = settings.broker.replace("sqla+", f"{broker.SCHEME}+", 1)
    app.conf.update(
        # Unlike `broker_url`, these two give way to no CELERY_BROKER_URL meant for another program.
        broker_read_url=url,
        broker_write_url=url,
        # Left alone, kombu would not check a rediss:// server's certificate.
        broker_use_ssl=url.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            "global_keyprefix": "spinenode:",
            "socket_connect_timeout": 5,
            "socket_timeout": 10,
            "socket_keepalive": True,
        },
        # The database holds results, retries and leases, so Celery keeps none and acks early.
        task_ignore_result=True,
        task_publish_retry=False,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    return app


def task_name(task: str) -> str:
    return f"spinenode.{task}"


class Publisher:
    """Its methods raise `BrokerUnusable`, and connect anew when next called."""

    def __init__(self, settings: Settings) -> None:
        self._app = make_app(settings)
        self._connection: Connection | None = None

    def publish(self, job: Job) -> None:
        with self._connected() as connection:
            self._app.send_task(
                task_name(job.task),
                [job.id],
                queue=job.queue,
                connection=connection,
                ignore_result=True,
            )

    def depth(self, queue: str) -> int:
        """The messages that wait in a queue."""
        with self._connected() as connection:
            return int(connection.default_channel.queue_declare(queue).message_count)

    def close(self) -> None:
        if self._connection:
            self._connection.collect()
        self._connection = None

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        connection = self._connection = self._connection or self._app.connection_for_write()
        try:
            yield connection.ensure_connection(max_retries=0)
        except (
            OperationalError,
            *connection.connection_errors,
            *connection.channel_errors,
        ) as error:
            self.close()
            raise BrokerUnusable(f"Cannot use the broker {connection.as_uri()}: {error}") from None
