"""Average precision by object keypoint similarity (Eq. 9), for one object on each image."""

import numpy as np
from numpy.typing import ArrayLike

from spine_models.inputs import Floats

THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)


def paper_sigmas(keypoints: int) -> Floats:
    return np.resize([0.026, 0.025, 0.025, 0.025], keypoints)


def similarity(found: Floats, labelled: Floats) -> float:
    """Over (n, 2) points, NaN where there is no label. The area is that of the labels' box."""
    known = np.isfinite(labelled).all(axis=1)
    area = np.ptp(labelled[known], axis=0).prod() + np.spacing(1)
    squares = np.square(found - labelled).sum(axis=1) / (2 * paper_sigmas(len(found))) ** 2
    return float(np.exp(-squares[known] / (2 * area)).mean())


def average_precision(similarities: ArrayLike, scores: ArrayLike, images: int) -> float:
    """COCO's AP, from 0 to 1. An image without a detection counts in `images` alone."""
    ranked = np.asarray(similarities)[np.argsort(-np.asarray(scores), kind="stable")]
    total = 0.0
    for threshold in THRESHOLDS:
        hits = np.cumsum(ranked >= threshold)
        best_from_here = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
        total += np.append(best_from_here, 0)[np.searchsorted(hits / images, RECALLS)].mean()
    return total / len(THRESHOLDS)
