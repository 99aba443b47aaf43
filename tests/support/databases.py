"""Throw-away PostgreSQL and Redis servers on loopback, and an empty database for each test."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import pytest

from spine_db.database import Database
from tests.support.environment import free_port, listening, program, wait_until


class _Server:
    def __init__(self):
        self.port = free_port()
        self.process = None

    def _launch(self, command, **options):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, **quiet, **options)

        def up():
            assert self.process.poll() is None, f"{command[0]} did not start"
            return self._answers()

        wait_until(up)

    def _end(self, signal_number):
        self.process.send_signal(signal_number)
        self.process.wait()


class PostgreSQL(_Server):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        self._names = (f"test{number}" for number in count())
        self._options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL does not run as root
            shutil.chown(folder, "nobody")
            self._options["user"] = "nobody"
        initdb = [program("initdb"), "-D", folder, "-U", "test", "-A", "trust", "-E", "UTF8"]
        subprocess.run(
            [*initdb, "--no-sync", "--no-locale"], check=True, capture_output=True, **self._options
        )

    def start(self):
        # Without fsync it still survives its own crash, though not the machine's.
        listen = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", "fsync=off"]
        self._launch([program("postgres"), "-D", self._folder, *listen], **self._options)

    def stop(self):
        """With no checkpoint, so that the next start recovers as after a crash."""
        self._end(signal.SIGQUIT)

    def new_database(self):
        """The URL of an empty database."""
        name = next(self._names)
        with self._connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def drop(self, url):
        with self._connect() as connection:
            connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _url(self, name):
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def _connect(self):
        import psycopg

        return psycopg.connect(self._url("postgres"), autocommit=True)

    def _answers(self):
        import psycopg

        try:
            with self._connect():
                return True
        except psycopg.OperationalError:
            return False


class Redis(_Server):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._launch([program("redis-server"), *options], cwd=tempfile.gettempdir())

    def stop(self):
        self._end(signal.SIGKILL)

    def client(self):
        import redis

        return redis.Redis.from_url(self.url)

    def flush(self):
        with self.client() as client:
            client.flushall()

    def _answers(self):
        return listening(self.port)


@contextmanager
def _running(server):
    server.start()
    try:
        yield server
    finally:
        server.stop()


@contextmanager
def running_postgresql():
    # Not under pytest's folder, which only its owner may enter.
    with (
        tempfile.TemporaryDirectory(prefix="postgresql-") as folder,
        _running(PostgreSQL(Path(folder))) as server,
    ):
        yield server


def running_redis():
    return _running(Redis())


@pytest.fixture(scope="session")
def postgresql():
    with running_postgresql() as server:
        yield server


@pytest.fixture
def postgresql_url(postgresql):
    """Dropped at once, because files that have not reached the disk yet go far more quickly."""
    url = postgresql.new_database()
    yield url
    postgresql.drop(url)


@pytest.fixture
def redis_server():
    with running_redis() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'test.sqlite'}"
    return request.getfixturevalue("postgresql_url")


@pytest.fixture
def database(database_url):
    with closing(Database.open(database_url)) as database:
        yield database


@pytest.fixture(params=["sqlite", "postgresql"])
def servers(request):
    """The settings of each set-up: none at all, and the URLs of PostgreSQL and Redis."""
    if request.param == "sqlite":
        return {}
    return {
        "database_url": request.getfixturevalue("postgresql_url"),
        "broker_url": request.getfixturevalue("redis_server").url,
    }
