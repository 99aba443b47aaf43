"""What the network that finds the discs on sagittal slices is trained to do.

The labelled slices are thin, from one maker's 3D sequence, whose discs are all dark. Ordinary
slices are thick and show a bright nucleus, so both are painted in.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from spine_models.geometry import angle_deg
from spine_models.inputs import Floats, Pixels
from spine_models.lumbar.canvas import Canvas, Oval
from spine_models.lumbar.column import (
    CANAL_MAP,
    DISC_MAP,
    LUMBOSACRAL_MAP,
    MAPS,
    VERTEBRA_MAP,
    Blob,
)
from spine_models.lumbar.data.cases import CANAL, DISC, VERTEBRA, SagittalCase
from spine_models.lumbar.framing import SAGITTAL_PIXEL_MM, standardise, unit_white
from spine_models.lumbar.parts import as_batch
from spine_models.lumbar.phantom_sagittal import SagittalPhantom
from spine_models.lumbar.settings import UNetStage
from spine_models.lumbar.training.axial_losses import dice_loss
from spine_models.lumbar.training.negatives import draw_other
from spine_models.lumbar.training.scanner import (
    blur,
    limit_field,
    random_pose,
    rescan,
    smooth_noise,
)
from spine_models.training.loop import Losses

WIDTH, HEIGHT = 96, 160
KEPT_MM = 1.1  # the pixel size that slices are kept at between samples


@dataclass(frozen=True)
class _Patient:
    images: list[Pixels]
    maps: list[Pixels]  # (rows, columns, MAPS)
    residual: Oval  # an S1-S2 disc, from the slices' centre
    middle_mm: tuple[float, float]


def disc_losses(network: nn.Module, cases: Sequence[SagittalCase], stage: UNetStage) -> Losses:
    patients = [_prepare(case) for case in cases if case.discs]

    def sample(rng: np.random.Generator) -> tuple[Pixels, Pixels]:
        chance = rng.random()
        if chance < stage.negatives:
            patch = draw_other(Canvas((WIDTH, HEIGHT), SAGITTAL_PIXEL_MM), rng)
            maps = np.zeros((HEIGHT, WIDTH, len(MAPS)), np.float32)
        elif chance < stage.negatives + stage.phantoms:
            patch, maps = _cut(_draw_patient(rng), 0, rng)
        else:
            patch, maps = _cut(patients[rng.integers(len(patients))], stage.painted, rng)
        patch = rescan(unit_white(patch), rng, 1.4)
        if rng.random() < 0.15:  # a narrow window, in which marrow is white
            patch = patch.clip(0, np.percentile(patch, rng.uniform(75, 95)))
        seen = np.ones_like(patch)
        if rng.random() < 0.25:
            limit_field(seen, rng, 0.25)
        if rng.random() < 0.15:  # the lowest disc in view is not always L5-S1
            seen[int(HEIGHT * rng.uniform(0.45, 0.85)) :] = 0
        patch, maps = patch * seen, maps * seen[..., None]
        # On a whole field, fat outside this patch often sets the white.
        dimmed = (standardise(patch) + 1.5) * rng.uniform(0.7, 1.15) - 1.5
        return dimmed.astype(np.float32), maps.transpose(2, 0, 1)

    def losses(rng: np.random.Generator) -> dict[str, Tensor]:
        images, maps = zip(*(sample(rng) for _ in range(stage.batch_size)), strict=True)
        logits, wanted = network(as_batch(images, network)).float(), as_batch(maps, network)
        return {
            "cross-entropy": 3 * functional.binary_cross_entropy_with_logits(logits, wanted),
            "dice": dice_loss(logits.sigmoid(), wanted),
        }

    return losses


def _prepare(case: SagittalCase) -> _Patient:
    def shrink(pixels: Pixels) -> Pixels:
        scale = case.pixel_mm / KEPT_MM
        return np.asarray(
            cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        )

    lowest = case.discs[0]
    in_lowest = np.zeros(case.masks[0].shape, bool)
    columns, rows = (lowest.points / case.pixel_mm).astype(int).T
    in_lowest[rows, columns] = True
    maps = [
        shrink(np.dstack([*discs, discs[0] & in_lowest]).astype(np.float32))
        for discs in ([mask == DISC, mask == VERTEBRA, mask == CANAL] for mask in case.masks)
    ]
    images = [unit_white(shrink(image.astype(np.float32))) for image in case.images]
    middle = case.discs[min(2, len(case.discs) - 1)].centre
    return _Patient(images, maps, _residual(images[len(images) // 2], lowest), tuple(middle))


def _residual(image: Pixels, lumbosacral: Blob) -> Oval:
    """The S1-S2 disc: the darkest streak one vertebra below L5-S1, at the size of a full disc."""
    slope_deg = angle_deg(np.array([1.0, 0]), lumbosacral.axis)
    below, back, turn = np.mgrid[24:39, -2:13:2, -35:6:5].reshape(3, -1)
    centres = (
        lumbosacral.centre - np.outer(below, lumbosacral.up) + np.outer(back, lumbosacral.axis)
    )
    turned = np.radians(slope_deg + turn)
    along = np.column_stack([np.cos(turned), np.sin(turned)])
    points = centres[:, None] + along[:, None] * np.arange(-9, 10)[:, None]
    darkness = blur(image, 3) - blur(image, 0.8)
    best = _warp(darkness, points / KEPT_MM).sum(axis=1).argmax()
    centre = centres[best] - np.array(image.shape[::-1]) * KEPT_MM / 2
    return Oval(centre, (lumbosacral.length_mm / 2, 4), slope_deg + turn[best])


def _warp(layers: Pixels, places: Floats) -> Pixels:
    xy = places.astype(np.float32) - 0.5
    return np.asarray(cv2.remap(layers, xy[..., 0], xy[..., 1], cv2.INTER_LINEAR))


def _draw_patient(rng: np.random.Generator) -> _Patient:
    spine, aside_mm = SagittalPhantom.random(rng), rng.uniform(0, 8)
    canvas, *layers = (Canvas((160, 280), KEPT_MM) for _ in range(1 + len(MAPS)))
    for place, ovals in (
        (DISC_MAP, spine.discs),
        (VERTEBRA_MAP, spine.vertebrae),
        (CANAL_MAP, spine.canal),
        (LUMBOSACRAL_MAP, spine.discs[:1]),
    ):
        for oval in ovals:
            layers[place].fill(oval, 1)
    image = spine.draw(canvas, rng, aside_mm)
    maps = np.dstack([layer.pixels for layer in layers])
    maps[..., CANAL_MAP] *= image > 0.7
    maps[..., VERTEBRA_MAP] *= 1 - maps[..., DISC_MAP]
    middle = canvas.to_image(spine.discs[2].centre) * KEPT_MM
    return _Patient([image], [maps], spine.residual, tuple(middle))


def _cut(patient: _Patient, painted: float, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
    """A bent, shifted patch of one slice, thickened with its neighbour."""
    chosen = int(rng.integers(len(patient.images)))
    beside = np.clip(chosen + rng.choice((-1, 1)), 0, len(patient.images) - 1)
    share = np.float32(rng.uniform(0, 0.5))
    grid = np.dstack(np.meshgrid(np.arange(WIDTH) - WIDTH / 2, np.arange(HEIGHT) - HEIGHT / 2))
    grid = grid + np.dstack([smooth_noise(rng, (HEIGHT, WIDTH), 45) for _ in range(2)]) * (3, 2)
    pose = random_pose(rng, turn_deg=10, zoom=0.08, stretch=0.05, mirror=False)
    shift = rng.normal((10, 5), (45, 70) if rng.random() < 0.25 else (14, 25))
    places = (grid @ pose.T * SAGITTAL_PIXEL_MM + patient.middle_mm + shift) / KEPT_MM

    patch, maps = (
        _warp(layers[chosen], places) * (1 - share) + _warp(layers[beside], places) * share
        for layers in (patient.images, patient.maps)
    )
    if rng.random() < painted:
        canvas, whole = Canvas(patient.images[0].shape[1::-1], KEPT_MM), patient.residual
        radii = (whole.radii[0] * rng.uniform(0.45, 0.8), whole.radii[1] * rng.uniform(0.4, 1))
        canvas.fill(replace(whole, radii=radii), float(rng.random() < 0.7))
        patch = _paint(patch, maps, _warp(canvas.pixels, places), rng)
    return patch, maps


def _paint(patch: Pixels, maps: Pixels, residual: Pixels, rng: np.random.Generator) -> Pixels:
    def field(pixels: float) -> Pixels:
        return smooth_noise(rng, patch.shape, pixels)

    disc, vertebra, canal = (maps[..., place] for place in (DISC_MAP, VERTEBRA_MAP, CANAL_MAP))
    patch = patch * (1 - rng.uniform(0.6, 0.9) * residual)
    disc = disc + residual  # which must be told from the others by its shape and place alone
    marrow = float((patch * vertebra).sum() / (vertebra.sum() + 1))
    if rng.random() < 0.2:  # T1: dark fluid, and grey discs
        fluid = np.clip(4 * blur(canal, 1.5), 0, 1)
        patch = patch + fluid * np.minimum(0, marrow * rng.uniform(0.2, 0.6) + 0.1 * patch - patch)
        patch = patch + blur(disc, 0.6) * marrow * rng.uniform(0.1, 0.5)
    else:
        nuclei = np.clip((blur(disc, 1.3) - rng.uniform(0.35, 0.6)) * 3.5, 0, 1)
        nuclei += np.clip(blur(residual, 0.8) * 3 - 1.5, 0, 1) * rng.random()
        water = np.clip(rng.uniform(0.1, 0.6) + 0.25 * field(22), 0, 0.9)
        patch = patch + nuclei * water * (1 + 0.15 * field(3))
    if rng.random() < 0.5:  # no saturation band, so that the bowel shows
        behind = np.maximum.accumulate(blur(disc + vertebra, 5) > 0.02, axis=1)
        beside_spine = ~behind & behind[:, -1:]
        bowel = np.abs(np.tanh(2 * field(rng.uniform(5, 14))) + 0.3 * field(3))
        patch = patch + blur(beside_spine.astype(np.float32), 2) * bowel * rng.uniform(0, 0.6)
    return np.asarray(patch.clip(0) ** np.exp(rng.normal(-0.1, 0.2)), np.float32)
