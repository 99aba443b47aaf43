"""COCO keypoints: a `keypoints.json` with its images beside it or in `images/`.

Keypoints are named as our landmarks (`C3 upper anterior`) or by codes (`C3TF`: top, front). An
image may carry `patient` and `spacing_mm`. Visibility 1 marks a guess at a hidden corner.
"""

import re
from pathlib import Path

import numpy as np
from pydantic import BaseModel, PositiveFloat, ValidationError

from spine_models.cervical.anatomy import ENDPLATES, SIDES
from spine_models.cervical.data.case import Case
from spine_models.inputs import Floats
from spine_models.training.jobs import TrainingError

FILE = "keypoints.json"
SPINE = [
    f"{region}{number}"
    for region, count in (("C", 7), ("T", 12), ("L", 5), ("S", 1))
    for number in range(1, count + 1)
][1:]
_CODE = re.compile(r"(\w\d+)([TB])([BF])")


class _Image(BaseModel):
    id: int | str
    file_name: str
    patient: int | str | None = None
    spacing_mm: PositiveFloat | tuple[PositiveFloat, PositiveFloat] | None = None


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int
    keypoints: list[float]


class _Category(BaseModel):
    id: int
    keypoints: list[str] = []


class _File(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


class Keypoints(BaseModel):
    """One image's named points, as (x, y, visibility)."""

    image: Path
    patient: str
    spacing_mm: tuple[float, float] | None
    points: dict[str, tuple[float, float, float]]


def read_keypoints(file: Path) -> list[Keypoints]:
    """Any keypoint list. Images without an annotation are passed over."""
    try:
        content = _File.model_validate_json(file.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise TrainingError(f"Cannot read {file}.") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise TrainingError(f"{file} is not COCO keypoints: {place} {first['msg']}.") from error
    names = {category.id: category.keypoints for category in content.categories}
    images = {image.id: image for image in content.images}
    found: dict[int | str, Keypoints] = {}
    for annotation in content.annotations:
        image, listed = images.get(annotation.image_id), names.get(annotation.category_id, [])
        if image is None:
            raise TrainingError(f"{file} annotates image {annotation.image_id}, which it lacks.")
        if len(annotation.keypoints) != 3 * len(listed):
            raise TrainingError(f"{file}: {image.file_name} has the wrong number of keypoints.")
        path, spacing = file.parent / image.file_name, image.spacing_mm
        entry = Keypoints(
            image=path if path.exists() else file.parent / "images" / image.file_name,
            patient=image.file_name if image.patient is None else str(image.patient),
            spacing_mm=(spacing, spacing) if isinstance(spacing, float) else spacing,
            points={},
        )
        triples = np.reshape(annotation.keypoints, (-1, 3)).tolist()
        found.setdefault(image.id, entry).points.update(
            zip(listed, map(tuple, triples), strict=True)
        )
    return list(found.values())


def read_coco(file: Path) -> list[Case]:
    return [_case(entry, file) for entry in read_keypoints(file)]


def _case(entry: Keypoints, file: Path) -> Case:
    places = {name: _place(name, file) for name in entry.points}
    count = max([len(ENDPLATES), *(endplate + 1 for endplate, _ in places.values())])
    table: Floats = np.zeros((count, 2, 3))
    for name, place in places.items():
        table[place] = entry.points[name]
    if entry.spacing_mm:
        table[..., 1] *= entry.spacing_mm[1] / entry.spacing_mm[0]
    return Case(
        name=entry.image.name,
        patient=entry.patient,
        source="labelled",
        image=entry.image,
        spacing_mm=entry.spacing_mm,
        corners=np.where(table[..., 2:] > 0, table[..., :2], np.nan),
        visible=(table[..., 2] == 2).astype(np.float64),
    )


def _place(name: str, file: Path) -> tuple[int, int]:
    """A keypoint's endplate and side."""
    words = name.split()
    if code := _CODE.fullmatch(name):
        words = [code[1], "upper" if code[2] == "T" else "lower", SIDES[code[3] == "F"]]
    match words:
        case [vertebra, "upper" | "lower" as end, side] if vertebra in SPINE and side in SIDES:
            endplate = 2 * SPINE.index(vertebra) - (end == "upper")
            if endplate >= 0:
                return endplate, SIDES.index(side)
    raise TrainingError(f"{file} has the unknown keypoint {name!r}; write 'C3 upper anterior'.")
