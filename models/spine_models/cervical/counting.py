"""Counting discs down from C2: each must lie about one vertebra below the last."""

import torch
from torch import Tensor

from spine_models.cervical.anatomy import PITCH_MM
from spine_models.cervical.pose import NECK
from spine_models.networks.dekr import STRIDE

PITCH_SIGMA_MM = 4.0


def count_down(heatmaps: Tensor) -> Tensor:
    """The landmark logits, each disc's weighted by where the discs above it leave room.

    This is the forward pass of a hidden Markov model over the rows of the crop.
    """
    rows = torch.arange(heatmaps.shape[2], device=heatmaps.device) * STRIDE * NECK.mm_per_pixel
    step = (-0.5 * ((rows - rows[:, None] - PITCH_MM) / PITCH_SIGMA_MM).square()).clamp(-30).exp()
    prior = torch.ones(len(heatmaps), len(rows), device=heatmaps.device)
    counted = []
    for disc in heatmaps.split(4, dim=1):
        logits = disc + prior.log()[:, None, :, None]
        counted.append(logits)
        prior = logits.logsumexp(dim=3).softmax(dim=2).mean(dim=1) @ step
    return torch.cat(counted, dim=1)
