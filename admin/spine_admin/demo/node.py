"""A throw-away `spinenode serve`, which no setting of a real node can reach."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from dicom_node.network.sender import Outcome, send
from dicom_node.network.settings import Destination
from spine_db.tables import Job, Study
from spine_workers.node import Node
from spine_workers.settings import PREFIX, load_settings

QUIET_SECONDS = 0.15  # a decline or an unfinished study waits sixty times as long


class DemoError(Exception):
    pass


@dataclass(frozen=True)
class DemoNode:
    node: Node
    process: subprocess.Popen[bytes]
    log: Path

    @property
    def address(self) -> str:
        return f"{self.node.settings.ae_title}@127.0.0.1:{self.node.settings.port}"

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.node.settings.web_port}"

    def store(self, files: Sequence[Path]) -> list[Outcome]:
        self.wait_until(lambda: _listening(self.node.settings.port))
        return send(Destination.model_validate(self.address), files, ae_title="DEMO")

    def finished_studies(self) -> Sequence[Study]:
        """Wait until all that came is measured and sent."""
        self.wait_until(self._idle)
        with self.node.database.read() as session:
            return session.scalars(select(Study).order_by(Study.id)).all()

    def wait_for_dashboard(self) -> None:
        self.wait_until(lambda: _listening(self.node.settings.web_port))

    def wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self.process.poll() is not None:
                raise DemoError(f"The node stopped. Its log ends:\n{self.log.read_text()[-2000:]}")
            time.sleep(0.05)

    def _idle(self) -> bool:
        if self.node.store.arrivals():
            return False
        with self.node.database.read() as session:
            return session.scalars(select(Job)).first() is None


@contextmanager
def running_node(folder: Path, send_to: str) -> Iterator[DemoNode]:
    for name in [name for name in os.environ if name.upper().startswith(PREFIX)]:
        del os.environ[name]
    port, web_port = _free_ports()
    config, log = folder / "spinenode.toml", folder / "node.log"
    config.write_text(
        f'data = "data"\nport = {port}\nweb_port = {web_port}\nsend_to = ["{send_to}"]\n'
        f"quiet_seconds = {QUIET_SECONDS}\n[storage]\nmin_free_gigabytes = 0.1\n"
    )
    node = Node.open(load_settings(config))
    command = [sys.executable, "-P", "-m", "spine_admin", "serve", "--config", str(config)]
    with log.open("wb") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield DemoNode(node, process, log)
        finally:
            process.terminate()
            node.database.close()


def _free_ports() -> list[int]:
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        return [probe.getsockname()[1] for probe in probes]


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
