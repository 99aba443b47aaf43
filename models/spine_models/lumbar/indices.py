"""The four indices of one slice, from the outlines of its disc and dural sac."""

from typing import NamedTuple

import numpy as np

from spine_models.findings import Declined
from spine_models.geometry import area, centroid, cross
from spine_models.inputs import Floats


class Indices(NamedTuple):
    """In mm and mm². The OSBP-Net paper calls them DSMD, DSCA, IDMD and IDCA."""

    dural_sac_diameter: float
    dural_sac_area: float
    disc_diameter: float
    disc_area: float


class Section(NamedTuple):
    """The two outlines of a slice, as (n, 2) polygons."""

    disc: Floats
    sac: Floats

    def chords(self) -> tuple[Floats, Floats]:
        """The ends, front first, of the disc's and the sac's chords on the mid-sagittal line.

        That line runs through both centroids, so it turns with the patient. Neither the line nor
        its crossings depend on the pixels' size or shape.
        """
        if min(len(self.disc), len(self.sac)) < 3 or min(area(self.disc), area(self.sac)) < 1e-6:
            raise Declined("An outline encloses no area.", of_spine=True)
        front = centroid(self.disc)
        direction = centroid(self.sac) - front
        return _chord(self.disc, front, direction), _chord(self.sac, front, direction)

    def indices(self, spacing_mm: tuple[float, float]) -> Indices:
        disc_chord, sac_chord = self.chords()
        return Indices(
            dural_sac_diameter=float(np.linalg.norm(np.diff(sac_chord, axis=0) * spacing_mm)),
            dural_sac_area=area(self.sac * spacing_mm),
            disc_diameter=float(np.linalg.norm(np.diff(disc_chord, axis=0) * spacing_mm)),
            disc_area=area(self.disc * spacing_mm),
        )


def _chord(polygon: Floats, start: Floats, direction: Floats) -> Floats:
    """The longest stretch of the line that is inside the polygon."""
    sides = cross(direction, polygon - start)
    following = np.roll(sides, -1)
    cut = (sides > 0) != (following > 0)
    if not cut.any():
        raise Declined("The outlines of the disc and the dural sac share no axis.", of_spine=True)
    edges = np.roll(polygon, -1, axis=0) - polygon
    crossings = polygon[cut] + edges[cut] * (sides[cut] / (sides - following)[cut])[:, None]
    stretches = crossings[np.argsort(crossings @ direction)].reshape(-1, 2, 2)
    longest: Floats = stretches[np.argmax((stretches[:, 1] - stretches[:, 0]) @ direction)]
    return longest


def crosses_itself(polygon: Floats) -> bool:
    """Whether two edges cross, which makes the enclosed area meaningless."""
    edges = np.roll(polygon, -1, axis=0) - polygon
    sides = cross(edges[:, None], polygon - polygon[:, None])
    straddles = sides * np.roll(sides, -1, axis=1) < -1e-12
    return bool((straddles & straddles.T).any())
