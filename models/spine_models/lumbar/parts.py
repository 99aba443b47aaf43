"""The lumbar model's four networks: building, loading and running them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from spine_models.folder import ModelError, ModelFolder
from spine_models.inputs import Pixels
from spine_models.lumbar.column import MAPS
from spine_models.lumbar.settings import OSBPStage, UNetStage
from spine_models.networks.osbp import OSBPNet
from spine_models.networks.runtime import infer, load_part
from spine_models.networks.unet import UNet

OUTPUTS: dict[str, int] = {"locator": 1, "outlines": 3, "discs": len(MAPS)}
PARTS = (*OUTPUTS, "osbp")


def build_osbp(stage: OSBPStage) -> OSBPNet:
    return OSBPNet(
        width=stage.width,
        bi_path=stage.bi_path,
        different_strides=stage.different_strides,
        pooling=stage.pooling,
        attention=stage.attention,
    )


def load_unet(folder: ModelFolder, part: str, device: torch.device) -> UNet:
    stage = UNetStage.model_validate(settings_of(folder, part))
    return load_part(UNet(OUTPUTS[part], stage.widths), folder, part, device).fold()


def settings_of(folder: ModelFolder, part: str) -> dict[str, object]:
    if part not in folder.manifest.parts:
        raise ModelError(f"The model in {folder.path} has no trained {part} network.")
    return dict(folder.manifest.parts[part].settings)


def as_batch(arrays: Sequence[Pixels], network: nn.Module) -> Tensor:
    """(h, w) or (c, h, w) arrays as (n, c, h, w), on the network's device."""
    batch = torch.from_numpy(np.stack(arrays).astype(np.float32, copy=False))
    return batch.view(len(batch), -1, *batch.shape[-2:]).to(next(network.parameters()).device)


def as_array(tensor: Tensor) -> Pixels:
    return tensor.float().cpu().numpy()


def logits(network: UNet, patches: Sequence[Pixels]) -> Tensor:
    images = as_batch(patches, network)
    batches = images.split(64 if images.is_cuda else 8)  # small ones stay in a CPU's cache
    return torch.cat([infer(network, batch) for batch in batches]).float()
