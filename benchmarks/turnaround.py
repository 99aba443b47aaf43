"""From a ready JPEG 2000 study to its report in the PACS, beside pydicom decoding that study."""

from datetime import timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from pydicom import dcmread

from benchmarks import studies
from benchmarks.timing import markdown, seconds
from spine_db.tables import now
from tests.support.dcmtk import storescu
from tests.support.environment import wait_until
from tests.support.node import RunningNode, running_node
from tests.support.orthanc import Orthanc, running_orthanc

QUIET_SECONDS = 2
REPEATS = 3


def report() -> str:
    rows = []
    with (
        TemporaryDirectory() as name,
        running_orthanc(folder := Path(name)) as pacs,
        running_node(folder / "node", send_to=[pacs.address], quiet_seconds=QUIET_SECONDS) as node,
    ):
        for title, study in (
            ("lumbar, 20 images", studies.lumbar(20)),
            ("lumbar, 100 images", studies.lumbar(100)),
            ("cervical, one film of 2800²", studies.cervical()),
        ):
            datasets = studies.datasets(study, jpeg_2000=True)
            trials = [
                _trial(node, pacs, studies.write_anew(datasets, folder / "in"))
                for _ in range(1 + REPEATS)
            ]
            ours, peer = (median(times) for times in zip(*trials[1:], strict=True))
            rows.append((title, f"{peer:.2f} s", f"{ours:.2f} s"))
    return markdown(("JPEG 2000 study", "pydicom decodes it", "ready to SR in Orthanc"), rows)


def _trial(node: RunningNode, pacs: Orthanc, files: list[Path]) -> tuple[float, float]:
    pacs.empty()
    storescu(node.port, *files, options=["--propose-j2k-lossless"])
    wait_until(lambda: pacs.call("GET", "/instances").json())  # the report is sent first
    arrived_at = now()
    study = node.settle()[-1]
    assert study.status == "measured", study.reason
    ready_at = study.last_received_at + timedelta(seconds=QUIET_SECONDS)
    decoding = seconds(lambda: [dcmread(file).pixel_array for file in files])
    return (arrived_at - ready_at).total_seconds(), decoding
