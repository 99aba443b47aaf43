"""CSXA as it is published: a labelme JSON file for each PNG film, matched by name.

The patients face left, so `C3 top left` is C3's upper anterior corner.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from spine_models.cervical.anatomy import ENDPLATES, LANDMARKS
from spine_models.cervical.data.case import Case
from spine_models.training.jobs import TrainingError

_WORDS = {"top": "upper", "bottom": "lower", "left": "anterior", "right": "posterior"}


class _Shape(BaseModel):
    label: str
    points: list[tuple[float, float]] = Field(min_length=1)


class _File(BaseModel):
    shapes: list[_Shape]


def read_labelme(file: Path, images: Mapping[str, Sequence[Path]]) -> Case:
    """`images` are the films by the stems of their names."""
    try:
        shapes = _File.model_validate_json(file.read_text(encoding="utf-8-sig")).shapes
    except (UnicodeError, ValidationError) as error:
        raise TrainingError(f"{file} is not a labelme file of points.") from error
    corners = np.full((len(ENDPLATES), 2, 2), np.nan)
    for shape in shapes:
        words = shape.label.lower().split()
        name = " ".join(_WORDS.get(word, word.upper()) for word in words)
        if name in LANDMARKS:
            corners[divmod(LANDMARKS.index(name), 2)] = shape.points[0]
        elif words[-1:] != ["centroid"]:
            raise TrainingError(f"{file} has the unknown label {shape.label!r}.")
    beside, namesakes = file.with_suffix(".png"), images.get(file.stem, ())
    near = [image for image in namesakes if image.parent == file.parent]
    image, *others = near or namesakes or [beside]
    if others:
        raise TrainingError(f"{file} may label {image} or {others[0]}; put it beside its film.")
    return Case(
        name=file.stem,
        patient=file.stem,
        source="labelled",
        image=image,
        corners=corners,
        visible=np.where(np.isfinite(corners[..., 0]), 1, np.nan),
    )
