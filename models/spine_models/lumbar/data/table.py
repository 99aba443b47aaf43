"""A table of the four indices, which is all that OSBP-Net needs."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from spine_models.findings import Contrast
from spine_models.lumbar.data.cases import AxialCase, case_of_slice, read_picture
from spine_models.lumbar.indices import Indices
from spine_models.training.jobs import ReadDicom, TrainingError

TABLE = "indices.csv"
PAPER_NAMES = dict(zip(("dsmd", "dsca", "idmd", "idca"), Indices._fields, strict=True))
REQUIRED = ("patient", "image", *Indices._fields)
RANGES = {
    "dural_sac_diameter": (1, 35),
    "dural_sac_area": (3, 700),
    "disc_diameter": (15, 80),
    "disc_area": (300, 5000),
    "spacing": (0.1, 1.5),
}
UNITS = {
    "",
    *(form.format(unit) for form in ("{}", "({})", "[{}]") for unit in ("mm", "mm2", "mm²")),
}
PICTURES = (".png", ".tif", ".tiff", ".jpg", ".jpeg")


def read_table(file: Path, read_dicom: ReadDicom | None) -> Iterator[AxialCase]:
    seen: dict[Path, int] = {}
    for line, row in _rows(file):
        place = f"{file}, line {line}"
        if not (row["patient"] and row["image"]):
            raise TrainingError(f"{place}: the patient or the image is empty.")
        image = file.parent / PureWindowsPath(row["image"]).as_posix()
        if not image.is_file():
            raise TrainingError(f"{place}: the image {image} is missing.")
        if seen.setdefault(image, line) != line:
            raise TrainingError(f"{place}: the image is on line {seen[image]} too.")
        patient = row["patient"]
        given = Indices(*(_number(row, name, place) for name in Indices._fields))
        contrast = row.get("contrast", "").upper()
        if contrast not in ("T1", "T2", ""):
            raise TrainingError(f"{place}: the contrast must be T1 or T2, not {row['contrast']!r}.")
        if image.suffix.lower() in PICTURES:
            spacing_mm = _number(row, "spacing", place)
            yield AxialCase(
                patient=patient,
                name=row["image"],
                pixels=read_picture(image),
                spacing_mm=(spacing_mm, spacing_mm),
                contrast=Contrast(contrast or Contrast.UNKNOWN),
                given=given,
            )
            continue
        slices = read_dicom(image) if read_dicom else ()
        if len(slices) != 1:
            raise TrainingError(f"{place}: {image} is neither a picture nor one MR slice.")
        case = case_of_slice(slices[0], patient, row["image"], given=given)
        yield replace(case, contrast=Contrast(contrast or Contrast.UNKNOWN))


def _rows(file: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows below the header, which may follow a title, whatever separates the cells."""
    try:
        text = file.read_text(encoding="utf-8-sig")
        tables = [list(csv.reader(io.StringIO(text), delimiter=mark)) for mark in ",;\t|"]
    except (UnicodeDecodeError, csv.Error) as error:
        raise TrainingError(f"Cannot read {file}; save it as CSV in UTF-8.") from error
    headers = (
        ([_column(cell) for cell in cells], line, table)
        for table in tables
        for line, cells in enumerate(table[:20], start=1)
    )
    header, start, table = max(
        headers, key=lambda found: len({*found[0]} & {*REQUIRED}), default=([], 0, [])
    )
    for name in (*REQUIRED, "spacing", "contrast"):
        if header.count(name) > 1 or (name in REQUIRED and name not in header):
            raise TrainingError(f"{file} needs one column named {name}.")
    for line, cells in enumerate(table[start:], start=start + 1):
        cells = [cell.strip() for cell in cells]
        if any(cells[len(header) :]):
            raise TrainingError(f"{file}, line {line}: there are more cells than columns.")
        if {*cells} - UNITS and list(map(_column, cells)) != header:
            yield line, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))


def _column(title: str) -> str:
    """`Dural sac area (mm²)` and `DSCA` both name `dural_sac_area`."""
    name = "_".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower()))
    name = name.removesuffix("_mm")
    return PAPER_NAMES.get(name, name)


def _number(row: dict[str, str], name: str, place: str) -> float:
    """`1,234` and `1.234` are ambiguous, but at most one reading is of a possible size."""
    low, high = RANGES[name]
    text = re.sub(r"[\s'\u2019]|mm[²2]?$", "", row.get(name, ""))
    readings = []
    for point, group in (".,", ",."):
        whole = rf"(\d{{1,3}}(\{group}\d{{3}})+|\d*)"
        if re.fullmatch(rf"\+?(?=.?\d){whole}(\{point}\d*)?([eE][+-]?\d+)?", text):
            readings.append(float(text.replace(group, "").replace(point, ".")))
    for value in readings:
        if low <= value <= high:
            return value
    unit = "mm²" if name.endswith("area") else "mm"
    raise TrainingError(
        f"{place}: {name} must be a number from {low} to {high} {unit}, not {row.get(name, '')!r}."
    )
