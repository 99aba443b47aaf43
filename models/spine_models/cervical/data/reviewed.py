"""A site's reviewed studies, written as COCO keypoints."""

import json
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from spine_models.cervical.anatomy import LANDMARKS, whole
from spine_models.cervical.data import coco
from spine_models.cervical.data.case import FEWEST_ENDPLATES
from spine_models.cervical.measure import corners_on
from spine_models.cervical.pyramid import Pyramid, pixel_aspect
from spine_models.inputs import RadiographStudy
from spine_models.kind import Reviewed


def save_reviewed(studies: Iterable[Reviewed[RadiographStudy]], folder: Path) -> None:
    """Each marked film, with square pixels. A corner that the reader left out counts as hidden."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    images: list[dict[str, object]] = []
    annotations = []
    for reviewed in studies:
        films = {film.key: film for film in reviewed.study.films}
        for number, view in enumerate(reviewed.markup.views, start=1):
            corners = corners_on(view, reviewed.markup)
            if view.key not in films or whole(corners).sum() < FEWEST_ENDPLATES:
                continue
            film, name = films[view.key], f"{reviewed.patient}_{reviewed.name}-{number}.png"
            pixels = Pyramid(film.pixels, pixel_aspect(film)).levels[1]
            greys = np.interp(pixels, (pixels.min(), pixels.max()), (0, 65535)).astype(np.uint16)
            cv2.imencode(".png", greys)[1].tofile(folder / "images" / name)
            points = corners.reshape(-1, 2) * (1, pixel_aspect(film))
            table = np.column_stack([np.nan_to_num(points), 2 * np.isfinite(points[:, 0])])
            spacing_mm = film.spacing_mm and film.spacing_mm[0]
            entry = {"file_name": name, "patient": reviewed.patient, "spacing_mm": spacing_mm}
            images.append({"id": len(images), **entry})
            annotations.append(
                {"image_id": len(images) - 1, "category_id": 1, "keypoints": table.ravel().tolist()}
            )
    categories = [{"id": 1, "name": "cervical spine", "keypoints": LANDMARKS}]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / coco.FILE).write_text(json.dumps(content))
