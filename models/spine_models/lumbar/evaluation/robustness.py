"""Checks that need no labels: other storage of one slice, phantoms, and other anatomy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from spine_models.findings import Contrast, Declined
from spine_models.inputs import Pixels, Plane, Slice, Stack
from spine_models.lumbar.canvas import Canvas
from spine_models.lumbar.data.cases import AxialCase, SagittalCase
from spine_models.lumbar.evaluation.accuracy import Outcome, assess_slab
from spine_models.lumbar.indices import Indices
from spine_models.lumbar.model import LumbarModel
from spine_models.lumbar.phantom import draw_phantom
from spine_models.lumbar.training.negatives import draw_other
from spine_models.training.jobs import Figure
from spine_models.training.statistics import share_figure

AREAS = ("dural_sac_area", "disc_area")
LIMIT_PERCENT = 3


def restored(image: Slice, pixels: Pixels, corners: list[tuple[int, int]]) -> Slice:
    """The same anatomy in other pixels, whose top left, top right and bottom left corners lie
    at these corners of the old image."""
    start, *ends = image.plane.to_patient(np.array(corners) * image.shape[::-1])
    steps = (np.array(ends) - start) / np.array(pixels.shape[::-1])[:, None]
    across, along = np.linalg.norm(steps, axis=1).tolist()
    vectors = np.array([start + steps.sum(axis=0) / 2, steps[0] / across, steps[1] / along])
    origin, right, down = ((x, y, z) for x, y, z in vectors.tolist())
    plane = Plane(origin, right, down, (across, along))
    shape = (pixels.shape[0], pixels.shape[1])
    return replace(image, shape=shape, plane=plane, decode=lambda: np.ascontiguousarray(pixels))


def resampled(image: Slice, pixel_mm: float) -> Slice:
    size = np.round(np.multiply(image.shape[::-1], image.plane.spacing_mm) / pixel_mm).astype(int)
    method = cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC
    pixels = np.asarray(cv2.resize(image.pixels, size.tolist(), interpolation=method), np.float32)
    return restored(image, pixels, [(0, 0), (1, 0), (0, 1)])


STORAGE: dict[str, Callable[[Slice], Slice]] = {
    "mirrored": lambda image: restored(image, image.pixels[:, ::-1], [(1, 0), (0, 0), (1, 1)]),
    "transposed": lambda image: restored(image, image.pixels.T, [(0, 0), (0, 1), (1, 0)]),
    "rescaled": lambda image: replace(image, decode=lambda: image.pixels * 13.7 - 1024),
    "resampled to 0.3 mm": partial(resampled, pixel_mm=0.3),
    "resampled to 1.0 mm": partial(resampled, pixel_mm=1.0),
}


def storage_figures(model: LumbarModel, outcomes: Sequence[Outcome]) -> Iterator[Figure]:
    group = "The same slices, stored otherwise"
    for way, store in STORAGE.items():
        changes = []
        for outcome in outcomes:
            slab = outcome.case.as_slab()
            answer = assess_slab(model, replace(slab, slices=(store(slab.slices[0]),)))
            values = {each.name: each.value for each in answer.measurements} if answer else {}
            changes.append(max(abs(values.get(n, 0) / outcome[n].value - 1) for n in AREAS) * 100)
        yield _largest(group, f"{way}, largest change in an area", changes)
        within = [change <= LIMIT_PERCENT for change in changes]
        yield share_figure(group, f"{way}, both areas within {LIMIT_PERCENT}%", within)


def phantom_figures(model: LumbarModel, seeds: int = 5) -> Iterator[Figure]:
    """A value that is missing, or has another level, counts as an error of 100%."""
    errors = []
    for phantom in map(draw_phantom, range(seeds)):
        try:
            found = {(m.level, m.name): m.value for m in model.assess(phantom.study).measurements}
        except Declined:
            found = {}
        errors += [
            100 * abs(found.get((known.level, known.name), 0) / known.value - 1)
            for known in phantom.truth.measurements
            if known.name in Indices._fields
        ]
    yield _largest("Phantoms", "largest error in the four indices", errors)


def decline_figures(
    model: LumbarModel, axial: Sequence[AxialCase], sagittal: Sequence[SagittalCase]
) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    others = {
        "drawn heads, knees, necks and noise": [
            _as_axial(draw_other(Canvas((220, 220), 1), rng), 1) for _ in range(60)
        ],
        "sagittal slices with an axial header": [
            _as_axial(image.pixels, case.pixel_mm)
            for case in sagittal
            for image in case.as_stack().slices
        ],
        "lumbar slices at half their size": [
            replace(case, spacing_mm=(case.spacing_mm[0] / 2, case.spacing_mm[1] / 2)).as_slab()
            for case in axial[:60]
        ],
    }
    for name, slabs in others.items():
        if slabs:
            declined = [assess_slab(model, slab) is None for slab in slabs]
            yield share_figure("Declined, as they should be", name, declined)


def _as_axial(pixels: Pixels, pixel_mm: float) -> Stack:
    spacing_mm = (pixel_mm, pixel_mm)
    case = AxialCase(
        patient="", name="1", pixels=pixels, spacing_mm=spacing_mm, contrast=Contrast.T2
    )
    return case.as_slab()


def _largest(group: str, name: str, percents: Sequence[float]) -> Figure:
    return Figure(group=group, name=name, value=max(percents), unit="%", cases=len(percents))
