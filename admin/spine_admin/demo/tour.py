"""The demo from start to end."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console

from spine_admin.demo import showing
from spine_admin.demo.node import DemoError, DemoNode, running_node
from spine_admin.demo.pacs import Pacs, running_pacs
from spine_admin.demo.samples import draw_samples
from spine_admin.result_files import folder_name
from spine_db.tables import Study, StudyStatus
from spine_models.findings import Assessment
from spine_models.summary import plain
from spine_workers.analysis import files_under, survey


def run_demo(paths: Sequence[Path], out: Path, *, keep: bool) -> None:
    console = Console(markup=False, highlight=False)
    out.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(prefix="spinenode-demo-") as scratch,
        running_pacs() as pacs,
        running_node(Path(scratch), pacs.address) as node,
    ):
        console.print(f"Started the node {node.address} and a stand-in PACS.")
        samples = [] if paths else draw_samples(Path(scratch) / "phantoms")
        if samples:
            console.print("The samples are drawn phantoms: they prove the geometry, not accuracy.")
        found = survey(files_under([*paths, *(file for s in samples for file in s.files)]))
        for file, reason in found.unreadable.items():
            console.print(plain(f"{file}: {reason}"), soft_wrap=True)
        for case in found.cases:
            _store(console, node, case.files)
        with console.status("Measuring"):
            studies = node.finished_studies()
        _show(console, studies, pacs, {s.study_uid: s.truth for s in samples}, out)
        if any(study.status is StudyStatus.FAILED for study in studies):
            raise DemoError(f"The software failed. The log ends:\n{node.log.read_text()[-2000:]}")
        if keep:
            node.wait_for_dashboard()
            console.print(f"\nThe dashboard is at {node.url} until you press Ctrl-C.")
            node.process.wait()


def _store(console: Console, node: DemoNode, files: list[Path]) -> None:
    outcomes = node.store(files)
    for file, outcome in zip(files, outcomes, strict=True):
        if outcome.state != "stored":
            console.print(plain(f"{file}: {outcome.detail}"), soft_wrap=True)
    stored = sum(outcome.state == "stored" for outcome in outcomes)
    console.print(f"Sent a study of {stored} {'file' if stored == 1 else 'files'} by C-STORE.")


def _show(
    console: Console,
    studies: Sequence[Study],
    pacs: Pacs,
    truths: Mapping[str, Assessment],
    out: Path,
) -> None:
    received = showing.by_study(pacs.received)
    for study in {study.study_uid: study for study in studies}.values():
        console.print(f"\n{plain(study.description or study.study_uid)}", style="bold")
        if not (datasets := received.get(study.study_uid)):
            console.print(f"{study.reason} Nothing was sent back.")
            continue
        for report in showing.current_reports(datasets):
            if report.measurements:
                console.print(showing.report_table(report, truths.get(study.study_uid)))
            console.print(report.summary)
        folder = out / folder_name(study.study_uid)
        showing.save(datasets, folder)
        console.print(f"The pictures and DICOM objects are in {folder}", soft_wrap=True)
