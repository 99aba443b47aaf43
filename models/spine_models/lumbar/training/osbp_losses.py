"""The loss of OSBP-Net, Eq. 1 of its paper, on randomly posed crops."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from spine_models.inputs import Floats, Pixels
from spine_models.lumbar.data.cases import AxialCase
from spine_models.lumbar.framing import OSBP_FIELD_MM, standardise
from spine_models.lumbar.indices import Section
from spine_models.lumbar.parts import as_batch
from spine_models.lumbar.second_reader import encode
from spine_models.lumbar.settings import OSBPStage
from spine_models.lumbar.training.axial_samples import Source, random_phantom
from spine_models.lumbar.training.scanner import random_pose
from spine_models.networks.osbp import OSBPNet, iicr_loss, ipdc_loss, primary_loss
from spine_models.training.loop import Losses


def osbp_losses(
    network: OSBPNet, cases: Sequence[AxialCase], centres: Sequence[Floats], stage: OSBPStage
) -> Losses:
    """Crops are centred by the locator, as they are in use, so that a case needs no mask."""

    def sample(rng: np.random.Generator) -> tuple[Pixels, Floats]:
        if rng.random() < stage.phantoms:
            phantom = random_phantom(rng)
            source = Source.of_phantom(phantom, OSBP_FIELD_MM, rng)
            indices = Section(phantom.disc.polygon(), phantom.sac.polygon()).indices((1, 1))
        else:
            n = int(rng.integers(len(cases)))
            source, indices = Source.of_case(cases[n], centres[n]), cases[n].indices
        pose = random_pose(rng, turn_deg=7, zoom=0.06, stretch=0.04, mirror=True)
        cut = source.cut(
            rng,
            pose=pose,
            shift_mm=rng.normal(0, 1, 2),
            side=stage.size,
            pixel_mm=OSBP_FIELD_MM / stage.size,
            painted=stage.painted,
        )
        # The mid-sagittal line is within a few degrees of the slice's columns.
        across, deep = np.linalg.norm(pose, axis=1)
        return standardise(cut.patch), encode(indices / np.tile([deep, across * deep], 2))

    def losses(rng: np.random.Generator) -> dict[str, Tensor]:
        patches, targets = zip(*(sample(rng) for _ in range(stage.batch_size)), strict=True)
        images = as_batch(patches, network)
        predicted, shallow = network(images)
        labels = torch.from_numpy(np.stack(targets)).to(images)
        terms = {"primary": primary_loss(predicted.float(), labels)}
        if stage.ipdc and stage.bi_path:
            terms["IPDC"] = stage.ipdc * ipdc_loss(*shallow)
        if stage.iicr:
            terms["IICR"] = stage.iicr * iicr_loss(network.structure_matrices())
        return terms

    return losses
