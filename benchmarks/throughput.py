"""Studies an hour through a busy node, beside `spinenode analyze` on the same cores."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import studies
from benchmarks.timing import markdown, seconds
from tests.support.dcmtk import storescp, storescu
from tests.support.node import RunningNode, running_node

STUDIES = 24


def report() -> str:
    rows = []
    for title, study in (
        ("lumbar, 100 images", studies.lumbar(100)),
        ("cervical, one film of 2800²", studies.cervical()),
    ):
        with TemporaryDirectory() as name:
            analyze, node = _rates(studies.datasets(study), Path(name))
        rows.append((title, f"{analyze:,.0f}", f"{node:,.0f}", f"{node / analyze:.0%}"))
    return markdown(("studies an hour", "analyze", "node", "share"), rows)


def _rates(datasets: list, folder: Path) -> tuple[float, float]:
    """Start-up is left out of both. The sender and the PACS share the node's cores."""
    studies.write_anew(datasets, folder / "first")
    for number in range(STUDIES):
        studies.write_anew(datasets, folder / "rest" / str(number))
    with storescp(folder / "pacs") as port:
        settings = {"send_to": [f"PACS@127.0.0.1:{port}"], "quiet_seconds": 0.5}
        with running_node(folder / "node", **settings) as node:
            _through(node, folder / "first")
            served = seconds(partial(_through, node, *sorted((folder / "rest").iterdir())))
    analyze = partial(node.cli, "analyze", "--out", folder / "out", folder / "first")
    analyzed = seconds(partial(analyze, folder / "rest")) - seconds(analyze)
    return 3600 * STUDIES / analyzed, 3600 * STUDIES / served


def _through(node: RunningNode, *folders: Path) -> None:
    storescu(node.port, *folders)
    assert {study.status for study in node.settle(900)} == {"measured"}
