"""A node as users run it: `spinenode serve`, or its processes apart, on loopback."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import select

from spine_db.tables import Heartbeat, Job, Study, now
from spine_workers.node import Node
from spine_workers.settings import load_settings
from tests.support.environment import free_port, listening, wait_until

ROOT = Path(__file__).parents[2]


class RunningNode:
    """Keyword arguments are settings. With `stand_in`, no real model is loaded."""

    def __init__(self, folder, *, stand_in=False, **settings):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config, self.log_file = self.folder / "spinenode.toml", self.folder / "node.log"
        defaults = {
            "data": "data",
            "port": free_port(),
            "web_port": free_port(),
            "quiet_seconds": 0.3,
            "storage": {"min_free_gigabytes": 0},
        }
        lines = (f"{key} = {_toml(value)}\n" for key, value in (defaults | settings).items())
        self.config.write_text("".join(lines))
        self.settings = load_settings(self.config)
        self.node = Node.open(self.settings)
        self.port, self.url = self.settings.port, f"http://127.0.0.1:{self.settings.web_port}"
        script = Path(sys.executable).with_name("spinenode")
        self._command = [sys.executable, "-m", "tests.support.stand_in"] if stand_in else [script]
        self._environment = os.environ | {"SPINENODE_CONFIG": str(self.config)}
        self.processes = []

    def launch(self, *arguments):
        """Start a command that keeps running. What it prints goes to the log."""
        with self.log_file.open("ab") as log:
            process = subprocess.Popen(
                [*self._command, *map(str, arguments)],
                cwd=ROOT,
                env=self._environment,
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def serve(self):
        """Start `spinenode serve`, and wait until it takes images."""
        self.process = self.launch("serve")

        def up():
            assert self.process.poll() is None, self.log
            return listening(self.port)

        wait_until(up)

    def cli(self, *arguments, check=True):
        """Run a command on this node to its end."""
        result = subprocess.run(
            [*self._command, *map(str, arguments)],
            cwd=ROOT,
            env=self._environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    @property
    def log(self):
        return self.log_file.read_text()

    def rows(self, table, *where):
        with self.node.database.read() as session:
            return session.scalars(select(table).where(*where)).all()

    @property
    def entries(self):
        """The log's JSON lines."""
        lines = self.log.rpartition("\n")[0].splitlines()
        return [json.loads(line) for line in lines if line.startswith("{")]

    def child(self, name):
        """The process id of the child of `serve` that last logged under this name, if it runs."""
        pids = [entry["pid"] for entry in self.entries if entry["process"] == name]
        pid = self.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return next((pid for pid in reversed(pids) if str(pid) in children), None)

    def alive(self):
        """The heartbeats of the processes that run."""
        return self.rows(Heartbeat, Heartbeat.expires_at > now())

    def settle(self, seconds=180):
        """Wait until all that came is indexed, measured and sent, and return the studies."""
        try:
            wait_until(lambda: not self.node.store.arrivals() and not self.rows(Job), seconds)
        except AssertionError as error:
            raise AssertionError(f"Work is left. The log ends:\n{self.log[-6000:]}") from error
        return sorted(self.rows(Study), key=lambda study: study.id)

    def stop(self):
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            try:
                process.wait(60)
            finally:
                process.kill()
        self.processes.clear()
        self.node.database.close()


@contextmanager
def running_node(folder, **settings):
    """`spinenode serve`. It has `.port`, `.url`, `.cli(...)`, `.settle()`, `.log` and `.node`."""
    node = RunningNode(folder, **settings)
    try:
        node.serve()
        yield node
    finally:
        node.stop()


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value)
