"""A prior on real necks' shapes, which catches a skipped or doubled vertebra."""

import numpy as np
from numpy.typing import NDArray

from spine_models.cervical.anatomy import ANTERIOR
from spine_models.findings import Value
from spine_models.geometry import cross
from spine_models.inputs import Floats


class ShapePrior(Value):
    """Bounds on how each vertebra-and-disc span differs from the one before it."""

    low: tuple[tuple[float, float], ...] = ()
    high: tuple[tuple[float, float], ...] = ()

    @classmethod
    def fit(cls, anterior_corners: Floats) -> "ShapePrior":
        """From (films, endplates, 2). The bounds are twice as wide as 99.8% of films."""
        low, middle, high = np.percentile(_features(anterior_corners), [0.1, 50, 99.9], axis=0)
        low, high = (np.round(middle + 2 * (bound - middle), 3) for bound in (low, high))
        return cls(low=low.tolist(), high=high.tolist())

    def plausible(self, corners: Floats) -> NDArray[np.bool_]:
        """For each endplate, whether it lies where those above it allow."""
        allowed = np.ones(len(corners), bool)
        if self.low:
            features = _features(corners[:, ANTERIOR])
            allowed[3:] = ((features >= self.low) & (features <= self.high)).all(axis=1)
        return allowed


def _features(points: Floats) -> Floats:
    """The log ratio of lengths, and the angle: the same at any size, rotation and facing."""
    spans = points[..., 2:, :] - points[..., :-2, :]
    upper, lower = spans[..., :-1, :], spans[..., 1:, :]
    lengths = np.log(np.linalg.norm(spans, axis=-1) + 1e-6)
    turn = np.arctan2(np.abs(cross(upper, lower)), (upper * lower).sum(axis=-1))
    return np.stack([np.diff(lengths, axis=-1), turn], axis=-1)
