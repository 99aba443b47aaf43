"""Randomly posed and repainted patches of axial slices, with their masks."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from spine_models.findings import Contrast
from spine_models.geometry import centroid, resample, transform
from spine_models.inputs import Floats, Pixels
from spine_models.lumbar.canvas import Canvas
from spine_models.lumbar.data.cases import DISC, SAC, AxialCase
from spine_models.lumbar.framing import (
    OUTLINE_PIXEL_MM,
    OUTLINE_SIDE,
    above_black,
    unit_white,
    upright,
    white_of,
)
from spine_models.lumbar.indices import Section
from spine_models.lumbar.phantom_axial import AxialPhantom
from spine_models.lumbar.training.painting import paint
from spine_models.lumbar.training.scanner import rescan


@dataclass(frozen=True)
class Source:
    """A slice made ready for cutting patches from."""

    pixels: Pixels
    masks: Pixels | None  # (rows, columns, 2): the disc's and the sac's cover of each pixel
    spacing_mm: tuple[float, float]
    centre: Floats
    paintable: bool

    @classmethod
    def of_case(cls, case: AxialCase, centre: Floats | None = None) -> "Source":
        masks = None
        if case.mask is not None and case.section is not None:
            masks = np.dstack([case.mask == DISC, case.mask == SAC]).astype(np.float32)
            centre = spine_centre(case.section) if centre is None else centre
        assert centre is not None, "a case without a mask needs a centre"
        paintable = case.contrast is Contrast.T1
        return cls(above_black(case.pixels), masks, case.spacing_mm, centre, paintable)

    @classmethod
    def of_phantom(
        cls, phantom: AxialPhantom, field_mm: float, rng: np.random.Generator
    ) -> "Source":
        pixel_mm = rng.uniform(0.55, 0.9) * max(1, field_mm / 130)
        size = (int(field_mm / pixel_mm) + 32,) * 2
        canvas, disc, sac = (Canvas(size, pixel_mm) for _ in range(3))
        pixels = phantom.draw(canvas, rng, detail=min(1, rng.uniform(0, 2.5)))
        disc.fill(phantom.disc, 1)
        sac.fill(phantom.sac, 1)
        centre = spine_centre(Section(phantom.disc.polygon(16), phantom.sac.polygon(16)))
        masks = np.dstack([disc.pixels, sac.pixels])
        return cls(pixels, masks, (pixel_mm, pixel_mm), canvas.to_image(centre), paintable=False)

    def cut(
        self,
        rng: np.random.Generator,
        *,
        pose: Floats,
        shift_mm: Floats,
        side: int,
        pixel_mm: float,
        painted: float,
    ) -> "Sample":
        steps = pose * pixel_mm / np.array(self.spacing_mm)[:, None]
        centre = side / 2 + shift_mm / pixel_mm
        matrix = np.column_stack([steps, self.centre - transform(np.c_[steps, [0, 0]], centre)])
        patch = unit_white(resample(self.pixels, matrix, (side, side)))
        disc = sac = np.zeros_like(patch)
        if self.masks is not None:
            disc, sac = (resample(self.masks[..., n], matrix, (side, side)) for n in range(2))
        if self.paintable and rng.random() < painted:
            patch = rescan(unit_white(paint(patch, disc, sac, pixel_mm, rng)), rng)
        elif rng.random() < 0.7:
            patch = rescan(patch, rng, 0.7)
        return Sample(patch, disc, sac, centre)


@dataclass(frozen=True)
class Sample:
    patch: Pixels
    disc: Pixels
    sac: Pixels
    centre: Floats


def spine_centre(section: Section) -> Floats:
    """The point that the locator finds: a patch round it holds the disc and the sac evenly."""
    return 0.72 * centroid(section.disc) + 0.28 * centroid(section.sac)


def random_phantom(rng: np.random.Generator) -> AxialPhantom:
    disc_depth, sac_depth = rng.uniform(29, 47), rng.uniform(5.5, 18)
    return AxialPhantom(
        disc_mm=(disc_depth * rng.uniform(1.2, 1.55), disc_depth),
        sac_mm=(sac_depth * rng.uniform(1, 1.7), sac_depth),
        gap_mm=rng.uniform(0.5, 4),
        squareness=rng.uniform(2, 2.5),
    )


def painted_case(case: AxialCase) -> AxialCase:
    """The whole slice in another contrast, the same each time. Without a mask it stays as it is."""
    if case.mask is None or case.section is None:
        return case
    rng = np.random.default_rng(zlib.crc32(case.name.encode()))
    pixels = above_black(case.pixels)
    size = (OUTLINE_SIDE, OUTLINE_SIDE)
    matrix = upright(case.as_slice(), spine_centre(case.section), size, OUTLINE_PIXEL_MM)
    pixels /= white_of(resample(pixels, matrix, size))
    disc, sac = ((case.mask == label).astype(np.float32) for label in (DISC, SAC))
    return replace(
        case, pixels=paint(pixels, disc, sac, case.spacing_mm[0], rng), contrast=Contrast.T2
    )
