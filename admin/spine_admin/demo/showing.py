"""What the stand-in PACS received, as tables and as files."""

from collections import defaultdict
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

from PIL import Image
from pydicom import Dataset, dcmread
from pydicom.uid import SecondaryCaptureImageStorage
from rich.table import Column, Table

from dicom_node.results.reading import Report, read_report
from spine_models.findings import UNIT_SYMBOLS, Assessment, Unit, format_value


def by_study(received: Iterable[bytes]) -> dict[str, list[Dataset]]:
    studies: dict[str, list[Dataset]] = defaultdict(list)
    for content in received:
        dataset = dcmread(BytesIO(content))
        studies[dataset.StudyInstanceUID].append(dataset)
    return studies


def current_reports(datasets: Iterable[Dataset]) -> list[Report]:
    """Those that no other report replaces."""
    reports = {ds.SOPInstanceUID: read_report(ds) for ds in datasets if ds.Modality == "SR"}
    replaced = {uid for report in reports.values() for uid in report.predecessors}
    return [report for uid, report in reports.items() if uid not in replaced]


def report_table(report: Report, truth: Assessment | None) -> Table:
    """The report's values, beside a phantom's exact ones."""
    exact = {(m.name, m.level): m for m in truth.measurements} if truth else {}
    headings = ["in the SR", "90% interval", *(["as drawn"] if truth else [])]
    table = Table(
        "",
        *(Column(name, justify="right") for name in headings),
        "",
        box=None,
        padding=(0, 1, 0, 0),
    )
    for value in report.measurements:
        ends = (_number(end, value.unit) for end in value.interval or ())
        cells = [value.title, format_value(value.value, value.unit), " to ".join(ends)]
        if truth:
            drawn = exact.get((value.name, value.level))
            cells.append(_number(drawn.value, drawn.unit) if drawn else "")
        table.add_row(*cells, "".join(value.flags[:1]))
    return table


def _number(value: float, unit: Unit) -> str:
    return format_value(value, unit).removesuffix(UNIT_SYMBOLS[unit])


def save(datasets: Iterable[Dataset], folder: Path) -> None:
    """Every object as DICOM, and the pictures as PNG too."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, dataset in enumerate(datasets, start=1):
        stem = f"{number:02}-{dataset.Modality.lower()}"
        if dataset.SOPClassUID == SecondaryCaptureImageStorage:
            stem = f"{number:02}-picture"
            Image.fromarray(dataset.pixel_array).save(folder / f"{stem}.png", compress_level=1)
        dataset.save_as(folder / f"{stem}.dcm")
