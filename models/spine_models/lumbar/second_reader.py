"""OSBP-Net as a second reader, which regresses the four indices and draws nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

from spine_models.folder import ModelFolder
from spine_models.inputs import Floats
from spine_models.lumbar.axial import Spot
from spine_models.lumbar.framing import OSBP_FIELD_MM
from spine_models.lumbar.indices import Indices
from spine_models.lumbar.parts import as_array, as_batch, build_osbp, settings_of
from spine_models.lumbar.settings import OSBPStage
from spine_models.networks.osbp import OSBPNet
from spine_models.networks.runtime import infer, load_part

NAME = "OSBP-Net"
POWERS = np.array([1, 2, 1, 2])  # areas are regressed as square roots, as the paper's seem to be
TYPICAL_MM = np.array([12.0, 12.0, 38.0, 41.0])
UNIT_MM = 4.0


def encode(indices: ArrayLike) -> Floats:
    """(..., 4) indices as the network's targets, which are of the order of one."""
    targets: Floats = (np.asarray(indices, np.float64) ** (1 / POWERS) - TYPICAL_MM) / UNIT_MM
    return targets


def decode(targets: ArrayLike) -> Floats:
    indices: Floats = (np.asarray(targets, np.float64) * UNIT_MM + TYPICAL_MM).clip(0) ** POWERS
    return indices


@dataclass(frozen=True)
class SecondReader:
    network: OSBPNet
    size: int

    @classmethod
    def load(cls, folder: ModelFolder, device: torch.device) -> "SecondReader":
        stage = OSBPStage.model_validate(settings_of(folder, "osbp"))
        return cls(load_part(build_osbp(stage), folder, "osbp", device).fold(), stage.size)

    def read(self, spots: Sequence[Spot]) -> list[Indices]:
        """The mean of its answers for each slice and for its mirror image."""
        if not spots:
            return []
        size, pixel_mm = (self.size, self.size), OSBP_FIELD_MM / self.size
        images = as_batch([spot.patch(size, pixel_mm)[0] for spot in spots], self.network)
        both = as_array(infer(self.network, torch.cat([images, images.flip(3)])).indices)
        return [Indices(*row) for row in decode(both.reshape(2, -1, 4).mean(axis=0)).tolist()]
