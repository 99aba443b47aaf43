"""Confidence intervals for figures, and the half-width of a prediction interval."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import binomtest

from spine_models.training.jobs import Figure


def mean_figure(
    group: str, name: str, unit: str, values: ArrayLike, patients: Sequence[str]
) -> Figure:
    """The mean, with a 95% bootstrap interval that resamples whole patients."""
    numbers = np.asarray(values, np.float64)
    _, index = np.unique(patients, return_inverse=True)
    sums, counts = np.bincount(index, numbers), np.bincount(index)
    draws = np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))
    low, high = np.percentile(sums[draws].sum(axis=1) / counts[draws].sum(axis=1), [2.5, 97.5])
    interval = (low, high) if len(sums) > 1 else None
    return Figure(
        group=group, name=name, unit=unit, value=numbers.mean(), interval=interval, cases=len(index)
    )


def share_figure(group: str, name: str, hits: Sequence[bool]) -> Figure:
    """The percentage of hits, with Wilson's 95% interval."""
    result = binomtest(int(sum(hits)), len(hits))
    low, high = result.proportion_ci(method="wilson")
    return Figure(
        group=group,
        name=name,
        unit="%",
        value=100 * result.statistic,
        interval=(100 * low, 100 * high),
        cases=len(hits),
    )


def conformal_half_width(errors: ArrayLike, coverage: float = 0.9) -> float:
    """The size of error that a new case stays within, by split conformal prediction."""
    sizes = np.sort(np.abs(np.asarray(errors, np.float64)))
    return float(sizes[min(math.ceil((len(sizes) + 1) * coverage), len(sizes)) - 1])
