"""Films without published corners: an `index.csv` of file, study, body_part, view and spacing_mm.

Lateral necks that `model_labelled.json` lists get its corners. Everything that is not a lateral
neck teaches the networks to decline.
"""

import csv
import hashlib
from pathlib import Path

import numpy as np
from pydantic import BaseModel, TypeAdapter

from spine_models.cervical.data.case import Case, visibility
from spine_models.training.jobs import TrainingError
from spine_models.training.splits import Split, patient_hash

FILE = "index.csv"
COLUMNS = {"file", "study", "body_part", "view"}
MODEL_LABELLED = Path(__file__).with_name("model_labelled.json")


class _Labels(BaseModel):
    sha256: str  # of the image, so that another set's `000.png` never gets these corners
    clear_endplates: int
    hidden_from: int
    corners: list[float]


def is_index(file: Path) -> bool:
    with file.open(encoding="utf-8-sig", errors="replace") as table:
        return set(next(csv.reader(table), [])) >= COLUMNS


def read_radiographs(file: Path) -> list[Case]:
    labelled = TypeAdapter(dict[str, _Labels]).validate_json(MODEL_LABELLED.read_bytes())
    with file.open(encoding="utf-8-sig", newline="") as table:
        return [_case(row, file, labelled.get(row["file"])) for row in csv.DictReader(table)]


def split_of(case: Case) -> Split:
    """Every third study is kept for testing."""
    study = case.patient.removeprefix("study ")
    return (
        "test" if (int(study) if study.isdecimal() else patient_hash(study)) % 3 == 2 else "train"
    )


def _case(row: dict[str, str], file: Path, labels: _Labels | None) -> Case:
    image = file.parent / "images" / row["file"]
    try:
        spacing = float(row.get("spacing_mm") or 0)
    except ValueError as error:
        raise TrainingError(f"{file}: the spacing of {row['file']} is not a number.") from error
    corners = visible = None
    if (
        labels
        and image.exists()
        and hashlib.sha256(image.read_bytes()).hexdigest() == labels.sha256
    ):
        corners = np.reshape(labels.corners, (-1, 2, 2))
        visible = visibility(len(corners), labels.clear_endplates, labels.hidden_from)
    lateral_neck = (row["body_part"], row["view"]) == ("cervical_spine", "lateral")
    return Case(
        name=row["file"],
        patient=f"study {row['study']}",
        source="model-labelled" if lateral_neck else "other views",
        image=image,
        spacing_mm=(spacing, spacing) if spacing else None,
        corners=corners,
        visible=visible,
    )
