"""A site's reviewed studies, written in the layout that `published` reads."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from matplotlib.path import Path as Polygon

from spine_models.findings import Contrast, Structure
from spine_models.geometry import resample, transform
from spine_models.inputs import MRStudy
from spine_models.kind import Reviewed
from spine_models.lumbar.data.cases import DISC, SAC
from spine_models.lumbar.data.published import CLASSES, PIXEL_MM
from spine_models.lumbar.framing import above_black, upright

SIDE = 320
LABELS = {meaning: label for label, meaning in CLASSES.items()}


def save_reviewed(studies: Iterable[Reviewed[MRStudy]], folder: Path) -> None:
    """Write each slice that has both outlines, upright and centred on them."""
    centres = np.indices((SIDE, SIDE))[::-1].reshape(2, -1).T + 0.5
    for reviewed in studies:
        slices = {
            image.key: (image, stack.contrast)
            for stack in reviewed.study.axial
            for image in stack.slices
        }
        for number, view in enumerate(reviewed.markup.views, start=1):
            drawn = {o.structure: o.points for o in reviewed.markup.outlines if o.key == view.key}
            if view.key not in slices or {Structure.DISC, Structure.DURAL_SAC} - drawn.keys():
                continue
            image, contrast = slices[view.key]
            middle = np.mean(drawn[Structure.DURAL_SAC], axis=0)
            matrix = upright(image, middle, (SIDE, SIDE), PIXEL_MM)
            pixels = resample(above_black(image.pixels), matrix, (SIDE, SIDE))
            mask = np.full(SIDE * SIDE, LABELS[0], np.uint8)
            for structure, meaning in ((Structure.DISC, DISC), (Structure.DURAL_SAC, SAC)):
                inside = Polygon(drawn[structure]).contains_points(transform(matrix, centres))
                mask[inside] = LABELS[meaning]
            name = f"{reviewed.patient}_{reviewed.name}-{number}.png"
            prefix = "T1" if contrast is Contrast.T1 else "T2"
            greys = np.round(pixels * (65535 / max(pixels.max(), 1e-6))).astype(np.uint16)
            for file, picture in (
                (folder / prefix / f"{prefix}_{name}", greys),
                (folder / "labels" / f"L1_{name}", mask.reshape(SIDE, SIDE)),
            ):
                file.parent.mkdir(parents=True, exist_ok=True)
                cv2.imencode(".png", picture)[1].tofile(file)
