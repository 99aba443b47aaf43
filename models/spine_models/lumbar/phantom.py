"""A drawn lumbar study of known sizes: five angled axial slabs and a sagittal series."""

import uuid
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spine_models.findings import Assessment, Contrast, Markup, Outline, Structure, View
from spine_models.geometry import as_points
from spine_models.inputs import Floats, MRStudy, Pixels, Plane, Slice, Stack
from spine_models.kind import Phantom
from spine_models.lumbar.canvas import Canvas, Oval, rotation
from spine_models.lumbar.framing import BACK, FEET, LEFT
from spine_models.lumbar.measurements import LEVELS, measure
from spine_models.lumbar.phantom_axial import AxialPhantom
from spine_models.lumbar.phantom_sagittal import SagittalPhantom

SACS_MM = ((18.5, 14.5), (17.5, 13.5), (16.5, 12.5), (11.0, 8.0), (15.5, 12.0))  # L4-L5 is tight
STEP_MM = 4.4
SAGITTAL_AXES = np.array([BACK, FEET])


def draw_phantom(seed: int) -> Phantom[MRStudy]:
    rng = np.random.default_rng(seed)
    spine = SagittalPhantom.random(rng)
    slabs, views, outlines = [], [], []
    for level, disc, sac_mm in zip(LEVELS, spine.discs[4::-1], SACS_MM, strict=True):
        across, deep = rng.uniform(0.97, 1.03, 2) * sac_mm
        # Roots would touch the wall of the tight sac, and leave its true edge in doubt.
        section = AxialPhantom(
            (2.75 * disc.radii[0], 2 * disc.radii[0]), (across, deep), roots=deep > 10
        )
        slab = _slab(section, disc, f"{seed} {level}", rng)
        middle = slab[1]
        slabs.append(slab)
        views.append(
            View(
                image_uid=middle.uid,
                title=level,
                level=level,
                spacing_mm=middle.plane.spacing_mm,
                contrast=Contrast.T2,
                tilt_deg=0,
            )
        )
        for structure, oval in ((Structure.DISC, section.disc), (Structure.DURAL_SAC, section.sac)):
            points = as_points(_axial_canvas().to_image(oval.polygon(120)))
            outlines.append(Outline(image_uid=middle.uid, structure=structure, points=points))
    markup = Markup(views=tuple(views), outlines=tuple(outlines))
    stack = Stack(
        slices=_sagittal(spine, seed, rng),
        contrast=Contrast.T2,
        series="series 1",
        frame_of_reference=_uid(f"{seed} frame"),
    )
    axial = tuple(replace(stack, slices=slab, series="series 2") for slab in slabs)
    truth = Assessment(**dict(markup), measurements=measure(markup))
    return Phantom(MRStudy(axial=axial, sagittal=(stack,)), truth)


def _axial_canvas() -> Canvas:
    return Canvas((320, 320), 0.625)


def _slab(
    section: AxialPhantom, disc: Oval, name: str, rng: np.random.Generator
) -> tuple[Slice, ...]:
    """Three slices along the disc. The sac is tightest on the middle one."""
    back, feet = rotation(disc.angle_deg).T @ SAGITTAL_AXES
    centre = np.asarray(disc.centre) @ SAGITTAL_AXES
    wider = replace(section, sac_mm=(1.06 * section.sac_mm[0], 1.06 * section.sac_mm[1]))
    greys = int(rng.integers(2**32))

    def cut(step: int) -> Slice:
        drawn, canvas = wider if step else section, _axial_canvas()
        return _slice(
            f"{name} {step}",
            canvas,
            centre - feet * step * STEP_MM,
            np.array([LEFT, back]),
            lambda: drawn.draw(canvas, np.random.default_rng(greys)),
        )

    return tuple(cut(step) for step in (-1, 0, 1))


def _sagittal(spine: SagittalPhantom, seed: int, rng: np.random.Generator) -> tuple[Slice, ...]:
    greys = int(rng.integers(2**32))

    def cut(aside_mm: float) -> Slice:
        canvas = Canvas((288, 384), 0.75)
        return _slice(
            f"{seed} sagittal {aside_mm}",
            canvas,
            LEFT * aside_mm,
            SAGITTAL_AXES,
            lambda: spine.draw(canvas, np.random.default_rng(greys), aside_mm),
        )

    return tuple(cut(step * STEP_MM) for step in range(-2, 3))


def _slice(
    name: str, canvas: Canvas, centre_mm: Floats, axes: Floats, draw: Callable[[], Pixels]
) -> Slice:
    rows, columns = canvas.pixels.shape
    origin = centre_mm - (np.array([columns, rows]) - 1) / 2 * canvas.pixel_mm @ axes
    origin_mm, right, down = ((x, y, z) for x, y, z in np.vstack([origin, axes]).tolist())
    return Slice(
        uid=_uid(name),
        shape=(rows, columns),
        plane=Plane(origin_mm, right, down, (canvas.pixel_mm, canvas.pixel_mm)),
        thickness_mm=4,
        decode=lambda: np.round(1000 * draw()),
    )


def _uid(name: str) -> str:
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, f'spinenode lumbar phantom {name}').int}"
