"""The peak resident memory of the receiver and a worker, on usual and on tenfold studies."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import studies
from benchmarks.timing import markdown, peak_megabytes
from tests.support.dcmtk import storescp, storescu
from tests.support.environment import listening, wait_until
from tests.support.node import RunningNode


def report() -> str:
    rows = []
    with TemporaryDirectory() as name, storescp(Path(name) / "pacs") as port:
        node = RunningNode(Path(name) / "node", send_to=[f"PACS@127.0.0.1:{port}"], quiet_seconds=1)
        try:
            roles = (
                "receiver",
                "worker --queue lumbar,cervical",
                "scheduler",
                "worker --queue deliver",
            )
            receiver, worker, *_ = (node.launch(*role.split()) for role in roles)
            wait_until(lambda: listening(node.port))
            for title, make in (
                ("lumbar, 100 images", lambda: studies.lumbar(100)),
                ("cervical, one film of 2800²", studies.cervical),
                ("lumbar, 1,000 images", lambda: studies.lumbar(1000)),
                ("cervical, ten films of 2800²", lambda: studies.cervical(10)),
            ):
                storescu(
                    node.port, *studies.write_anew(studies.datasets(make()), Path(name) / "in")
                )
                assert node.settle()[-1].status == "measured"
                peaks = (f"{peak_megabytes(process.pid):.0f} MB" for process in (receiver, worker))
                rows.append((title, *peaks))
        finally:
            node.stop()
    return markdown(("peak after each study in turn", "receiver", "worker"), rows)
