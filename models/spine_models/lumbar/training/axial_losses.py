"""What the locator and the outline network are trained to do."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spine_models.geometry import resample
from spine_models.inputs import Pixels
from spine_models.lumbar.canvas import Canvas, rotation
from spine_models.lumbar.data.cases import AxialCase, SagittalCase
from spine_models.lumbar.framing import (
    FIELD_PIXEL_MM,
    OUTLINE_PIXEL_MM,
    OUTLINE_SIDE,
    standardise,
    unit_white,
)
from spine_models.lumbar.parts import as_batch
from spine_models.lumbar.settings import UNetStage
from spine_models.lumbar.training.axial_samples import Sample, Source, random_phantom
from spine_models.lumbar.training.negatives import add_chest, draw_other
from spine_models.lumbar.training.scanner import limit_field, random_pose, rescan
from spine_models.training.loop import Losses

FIELD_SIDE = 64
PEAK_MM = 6.0


def dice_loss(found: Tensor, wanted: Tensor) -> Tensor:
    """Each class of each sample counts alike, so that a tight sac matters as much as a disc."""
    error = (found - wanted).square().sum((2, 3))
    return (error / ((found.square() + wanted.square()).sum((2, 3)) + 10)).mean()


def outline_losses(network: nn.Module, cases: Sequence[AxialCase], stage: UNetStage) -> Losses:
    def sample(rng: np.random.Generator) -> Sample:
        return _source(cases, stage, OUTLINE_SIDE * OUTLINE_PIXEL_MM, rng).cut(
            rng,
            pose=random_pose(rng, turn_deg=9, zoom=0.06, stretch=0.035, mirror=True),
            shift_mm=rng.normal(0, 2, 2),
            side=OUTLINE_SIDE,
            pixel_mm=OUTLINE_PIXEL_MM,
            painted=stage.painted,
        )

    def losses(rng: np.random.Generator) -> dict[str, Tensor]:
        samples = [sample(rng) for _ in range(stage.batch_size)]
        images = as_batch([standardise(each.patch) for each in samples], network)
        masks = as_batch([np.stack([each.disc, each.sac]) for each in samples], network)
        wanted = torch.cat([1 - masks.sum(1, keepdim=True), masks], 1)
        logs = network(images).float().log_softmax(1)
        return {
            "cross-entropy": -(wanted * logs).sum(1).mean(),
            "dice": dice_loss(logs[:, 1:].exp(), masks),
        }

    return losses


def locator_losses(
    network: nn.Module,
    cases: Sequence[AxialCase],
    sagittal: Sequence[SagittalCase],
    stage: UNetStage,
) -> Losses:
    """A Gaussian peak on a lumbar spine, and none on anything else."""
    grid = np.arange(FIELD_SIDE) + 0.5

    def spine(
        rng: np.random.Generator, zoom: float, shift_mm: float, turn_deg: float = 0
    ) -> Sample:
        pose = random_pose(rng, turn_deg=14, zoom=0.08, stretch=0.04, mirror=True)
        return _source(cases, stage, FIELD_SIDE * FIELD_PIXEL_MM, rng).cut(
            rng,
            pose=pose @ rotation(turn_deg) / zoom,
            shift_mm=rng.uniform(-shift_mm, shift_mm, 2),
            side=FIELD_SIDE,
            pixel_mm=FIELD_PIXEL_MM,
            painted=stage.painted,
        )

    def negative(rng: np.random.Generator) -> Pixels:
        chance = rng.random()
        if chance < 0.15:  # as small as a neck's
            return spine(rng, rng.uniform(0.3, 0.55), 30).patch
        if chance < 0.3:
            zoom = rng.uniform(0.55, 0.9)
            return add_chest(spine(rng, zoom, 0).patch, FIELD_PIXEL_MM, zoom, rng)
        if chance < 0.45:  # real tissue in the wrong arrangement
            return spine(rng, rng.uniform(0.6, 1.6), 40, rng.uniform(80, 280)).patch
        if chance < 0.65 and sagittal:
            return _sagittal_patch(sagittal[int(rng.integers(len(sagittal)))], rng)
        canvas = Canvas((FIELD_SIDE, FIELD_SIDE), FIELD_PIXEL_MM * rng.uniform(0.8, 1.25))
        return rescan(unit_white(draw_other(canvas, rng)), rng)

    def sample(rng: np.random.Generator) -> tuple[Pixels, Pixels]:
        if rng.random() < stage.negatives:
            return standardise(negative(rng)), np.zeros((FIELD_SIDE, FIELD_SIDE), np.float32)
        near = rng.random() < 0.3
        found = spine(rng, 1, 6 if near else 50)
        if near:
            limit_field(found.patch, rng, 0.26)
        across, down = np.exp(
            -0.5 * ((grid - found.centre[:, None]) * FIELD_PIXEL_MM / PEAK_MM) ** 2
        )
        return standardise(found.patch), np.outer(down, across).astype(np.float32)

    def losses(rng: np.random.Generator) -> dict[str, Tensor]:
        images, peaks = zip(*(sample(rng) for _ in range(stage.batch_size)), strict=True)
        logits, wanted = network(as_batch(images, network)).float(), as_batch(peaks, network)
        return {
            "cross-entropy": 10 * functional.binary_cross_entropy_with_logits(logits, wanted),
            "dice": dice_loss(logits.sigmoid(), wanted),
        }

    return losses


def _source(
    cases: Sequence[AxialCase], stage: UNetStage, field_mm: float, rng: np.random.Generator
) -> Source:
    if rng.random() < stage.phantoms:
        return Source.of_phantom(random_phantom(rng), field_mm, rng)
    return Source.of_case(cases[int(rng.integers(len(cases)))])


def _sagittal_patch(case: SagittalCase, rng: np.random.Generator) -> Pixels:
    pixels = case.images[rng.integers(len(case.images))].astype(np.float32)
    pose = random_pose(rng, turn_deg=70, zoom=0.25, stretch=0.05, mirror=True)
    steps = pose * FIELD_PIXEL_MM / case.pixel_mm
    centre = rng.uniform(0.35, 0.65, 2) * pixels.shape[::-1]
    matrix = np.column_stack([steps, centre - steps.sum(axis=1) * FIELD_SIDE / 2])
    return rescan(unit_white(resample(pixels, matrix, (FIELD_SIDE, FIELD_SIDE))), rng)
