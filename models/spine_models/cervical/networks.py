"""The three networks of a cervical model, all NF-DEKR, and how their maps are read."""

from typing import NamedTuple

import torch
from torch import Tensor

from spine_models.cervical.anatomy import LANDMARKS
from spine_models.folder import ModelError, ModelFolder
from spine_models.networks.adaptive import cell_centres
from spine_models.networks.dekr import NFDEKR, STRIDE, Architecture, Maps
from spine_models.networks.runtime import load_part

OUTPUTS = {
    "search": (2, 0),  # the neck's two ends
    "landmarks": (len(LANDMARKS), 1),  # every corner, and a map of where corners can be seen
    "endplates": (
        4,
        4,
    ),  # one disc's corners; whether it can be seen, its spread, and sub-cell x, y
}


def build(part: str, architecture: Architecture) -> NFDEKR:
    return NFDEKR(architecture, *OUTPUTS[part])


def architecture_of(folder: ModelFolder, part: str) -> Architecture:
    if part not in folder.manifest.parts:
        raise ModelError(f"The model in {folder.path} has no trained {part} network.")
    return Architecture.model_validate(folder.manifest.parts[part].settings["network"])


def load(folder: ModelFolder, part: str, device: torch.device) -> NFDEKR:
    return load_part(build(part, architecture_of(folder, part)), folder, part, device)


class Expected(NamedTuple):
    points: Tensor  # (batch, keypoints, 2)
    extras: Tensor  # (batch, keypoints, extras): the extra maps where each keypoint lies


def expected(maps: Maps) -> Expected:
    """The means under each heatmap's distribution (integral regression, Sun et al. 2018)."""
    chances = maps.heatmaps.flatten(2).softmax(dim=2)
    values = torch.cat([cell_centres(maps.centre).expand(len(chances), -1, -1, -1), maps.extras], 1)
    with torch.autocast(chances.device.type, enabled=False):
        means = chances @ values.flatten(2).transpose(1, 2)
    return Expected(means[..., :2] * STRIDE, means[..., 2:])


class DiscCorners(NamedTuple):
    points: Tensor  # (batch, 4, 2)
    visible: Tensor  # (batch, 4) logits
    spread: Tensor  # (batch, 4): the error to expect, in pixels


def disc_corners(maps: Maps) -> DiscCorners:
    points, extras = expected(maps)
    return DiscCorners(points + extras[..., 2:], extras[..., 0], 0.2 + 2 * extras[..., 1].exp())
