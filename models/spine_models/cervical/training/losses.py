"""What each network is asked to get right."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from spine_models.cervical.networks import disc_corners, expected
from spine_models.networks.dekr import Maps
from spine_models.networks.dekr_losses import likelihood_losses, location_loss, weighted_mean


class Targets(NamedTuple):
    points: Tensor
    visible: Tensor


def search_losses(maps: Maps, targets: Targets) -> dict[str, Tensor]:
    losses = likelihood_losses(maps, targets.points, sigma=0.45)
    return losses | {"centre": 2 * losses["centre"], "presence": 2 * losses["presence"]}


def landmark_losses(maps: Maps, targets: Targets) -> dict[str, Tensor]:
    fixed = maps._replace(heatmaps=maps.heatmaps.detach())
    is_neck = targets.points[..., 0].isfinite().any(dim=1, keepdim=True)
    visible = targets.visible.where(is_neck, torch.nan)
    return likelihood_losses(maps, targets.points) | {
        "visibility": _visibility(expected(fixed).extras[..., 0], visible)
    }


def endplate_losses(maps: Maps, targets: Targets) -> dict[str, Tensor]:
    """Corners, and above all each endplate's direction, since angles rest on that.

    The batch holds each disc twice in a row. A label's own error is the same in both views, so
    asking for equal errors teaches repeatability even where labels are poor.
    """
    corners = disc_corners(maps)
    judged = disc_corners(maps._replace(heatmaps=maps.heatmaps.detach()))
    known = targets.points[..., 0].isfinite()
    error = corners.points - targets.points.nan_to_num()
    distance = (error.square().sum(dim=2) + 0.04).sqrt()
    tilt = error[:, 1::2, 1] - error[:, ::2, 1]
    ends = known[:, 1::2] & known[:, ::2]
    spread = distance.detach() / judged.spread + judged.spread.log()  # Laplace's likelihood
    return {
        "heatmaps": 0.5 * location_loss(maps.heatmaps, targets.points),
        "corners": 0.4 * weighted_mean(distance, known),
        "direction": 0.3 * weighted_mean(tilt.abs(), ends),
        "repeatability": 0.5
        * weighted_mean((tilt[::2] - tilt[1::2]).abs(), ends[::2] & ends[1::2]),
        "spread": 0.2 * weighted_mean(spread + 1, known),
        "visibility": _visibility(judged.visible, targets.visible),
    }


def _visibility(logits: Tensor, visible: Tensor) -> Tensor:
    entropy = functional.binary_cross_entropy_with_logits(
        logits, visible.nan_to_num(), reduction="none"
    )
    return weighted_mean(entropy, visible.isfinite())
