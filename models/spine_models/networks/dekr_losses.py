"""Losses for NF-DEKR: the paper's, and one that learns in far fewer steps.

`points` are (batch, keypoints, 2) in pixels, with NaN where there is no label.
"""

import torch
from torch import Tensor
from torch.nn import functional

from spine_models.networks.adaptive import cell_centres
from spine_models.networks.dekr import STRIDE, Maps

KEYPOINT_SIGMA, CENTRE_SIGMA, OFFSET_RADIUS = 2, 4, 4  # in heatmap cells
BACKGROUND_WEIGHT, OFFSET_WEIGHT = 0.1, 0.002
PRESENCE_OFFSET = 6.0  # about the log of the number of cells, so that a blank map is undecided


def gaussians(like: Tensor, points: Tensor, sigma: float) -> Tensor:
    """A map for each point, given in cells: 1 at the point, and 0 throughout for a missing one."""
    offsets = cell_centres(like) - points.nan_to_num(-1e4)[..., None, None]
    # The floor keeps denormal numbers, which are slow, out of the products that follow.
    exponent = offsets.square().sum(dim=2) / (-2 * sigma**2)
    return exponent.clamp(min=-20).exp() * (exponent > -20)


def paper_losses(maps: Maps, points: Tensor) -> dict[str, Tensor]:
    """Squared error on the heatmaps, and smooth L1 on the offsets near the centre."""
    cells = points / STRIDE
    centre = cells.nanmean(dim=1, keepdim=True)
    around_centre = gaussians(maps.centre, centre, CENTRE_SIGMA)
    target = torch.cat([gaussians(maps.heatmaps, cells, KEYPOINT_SIGMA), around_centre], dim=1)
    weights = torch.where(target > 0.01, 1, BACKGROUND_WEIGHT)
    error = torch.cat([maps.heatmaps, maps.centre], dim=1) - target
    losses = {"heatmaps": (error.square() * weights).mean()}
    if maps.poses is not None:
        step = maps.centre.shape[-1] / maps.poses.shape[-1]
        reach = (cell_centres(maps.poses) * step - centre[..., None, None]).abs().amax(dim=2)
        near = (reach <= OFFSET_RADIUS)[:, :, None] & cells.isfinite()[..., None, None]
        filled = torch.where(cells.isfinite(), cells, centre).nan_to_num()
        size = (filled.amax(dim=1) - filled.amin(dim=1)).norm(dim=1).clamp(min=1)
        errors = functional.smooth_l1_loss(
            maps.poses / STRIDE,
            filled[..., None, None].expand_as(maps.poses),
            reduction="none",
            beta=1 / 9,
        )
        total = (errors * near / size[:, None, None, None, None]).sum()
        losses["offsets"] = OFFSET_WEIGHT * total / near.sum().clamp(min=1)
    return losses


def location_loss(logits: Tensor, points: Tensor, sigma: float = 0.7) -> Tensor:
    """Cross-entropy of each map, read as a distribution over its cells, against its point."""
    target = gaussians(logits, points / STRIDE, sigma).flatten(2)
    mass = target.sum(dim=2)
    entropy = -(target * logits.flatten(2).log_softmax(dim=2)).sum(dim=2) / mass.clamp(min=1e-3)
    return weighted_mean(entropy, mass > 0.5)


def presence(centre: Tensor) -> Tensor:
    """The logit that an image holds the object at all: its centre map's total mass."""
    return centre.flatten(1).logsumexp(dim=1) - PRESENCE_OFFSET


def likelihood_losses(maps: Maps, points: Tensor, sigma: float = 0.7) -> dict[str, Tensor]:
    """Heatmaps as distributions. An image with no points teaches that the object is absent."""
    centre = points.nanmean(dim=1, keepdim=True)
    present = centre[:, 0, 0].isfinite().float()
    losses = {
        "heatmaps": location_loss(maps.heatmaps, points, sigma),
        "centre": 0.3 * location_loss(maps.centre, centre, sigma=1),
        "presence": 0.5
        * functional.binary_cross_entropy_with_logits(presence(maps.centre), present),
    }
    if maps.poses is not None:
        stride = STRIDE * maps.centre.shape[-1] / maps.poses.shape[-1]
        near = gaussians(maps.poses, centre / stride, 0.7)[:, :, None]
        errors = (maps.poses - points.nan_to_num()[..., None, None]).abs() / stride
        losses["offsets"] = 2 * weighted_mean(errors, near * points.isfinite()[..., None, None])
    return losses


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-3)
