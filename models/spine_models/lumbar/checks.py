"""Whether a pair of outlines can be a lumbar disc and its dural sac.

The ranges are somewhat wider than those of the 1,377 labelled slices, whose discs measure
910 to 2,970 mm² and lie within 9 mm of sacs of up to 440 mm².
"""

import cv2
import numpy as np

from spine_models.geometry import area
from spine_models.lumbar.axial import Drawing, Spot
from spine_models.lumbar.framing import holds

NOT_LUMBAR = "does not look like a lumbar disc level"


def spot_objection(spot: Spot, *, numbered: bool) -> str | None:
    """What is wrong with the slice, as the end of a sentence. A numbered disc needs less proof."""
    return NOT_LUMBAR if spot.likeness < (0.15 if numbered else 0.5) else None


def drawing_objection(drawing: Drawing, *, numbered: bool) -> str | None:
    if not all(holds(drawing.image, outline) for outline in drawing.section):
        return "shows only part of the disc or the dural sac"
    if not _is_disc(drawing, smallest_mm2=650 if numbered else 850):
        return NOT_LUMBAR
    if drawing.disc_doubt_mm > 1.6 or not sac_is_clear(drawing):
        return "is too unclear to outline"
    return None


def sac_is_clear(drawing: Drawing) -> bool:
    disc_chord, sac_chord = drawing.section.chords()
    gap_mm = np.linalg.norm((sac_chord[0] - disc_chord[1]) * drawing.image.plane.spacing_mm)
    return bool(
        10 < drawing.indices.dural_sac_area < 550
        and gap_mm < 15
        and drawing.sac_doubt_mm < 1.6
        and holds(drawing.image, drawing.section.sac)
    )


def _is_disc(drawing: Drawing, smallest_mm2: float) -> bool:
    disc = drawing.section.disc
    hull = cv2.convexHull(disc.astype(np.float32))[:, 0].astype(np.float64)
    depth_mm, area_mm2 = drawing.indices.disc_diameter, drawing.indices.disc_area
    return (
        smallest_mm2 < area_mm2 < 3600
        and 0.7 < area_mm2 / depth_mm**2 < 1.8
        and area(disc) > 0.92 * area(hull)
        and abs(drawing.turn_deg) < 45
    )
