"""Running the stages of a lumbar recipe, and calibrating what they make."""

import logging
import math
from dataclasses import replace

import torch
from torch import nn

from spine_models.folder import SHIPPED, ModelFolder
from spine_models.lumbar.axial import locate
from spine_models.lumbar.calibration import Calibration
from spine_models.lumbar.data.dataset import Dataset
from spine_models.lumbar.model import Networks
from spine_models.lumbar.parts import OUTPUTS, PARTS, build_osbp, load_unet, settings_of
from spine_models.lumbar.settings import OSBPStage, UNetStage
from spine_models.lumbar.training.axial_losses import locator_losses, outline_losses
from spine_models.lumbar.training.calibrate import calibrate
from spine_models.lumbar.training.osbp_losses import osbp_losses
from spine_models.lumbar.training.sagittal_losses import disc_losses
from spine_models.networks.runtime import choose_device, half_weights, load_part
from spine_models.networks.unet import UNet
from spine_models.training.jobs import TrainingError, TrainingJob
from spine_models.training.loop import Losses, fit

log = logging.getLogger(__name__)

ARCHITECTURE = {"widths", "width", "size", "bi_path", "different_strides", "pooling", "attention"}


def train(job: TrainingJob) -> None:
    """Train the job's stages. Parts that it leaves out, or has no data for, come from the base."""
    base = ModelFolder.open(job.base or SHIPPED / "lumbar", "lumbar")
    stages = {name: _stage(job, name, base) for name in job.stages}
    data = Dataset.read(job.data, job.fold, job.read_dicom).corrupted(job.corruption)
    trainable = {name: stage for name, stage in stages.items() if _has_data(name, data)}
    if not trainable:
        raise TrainingError(f"{job.data} has no training patients for {', '.join(stages)}.")
    for name in stages.keys() - trainable.keys():
        log.warning("The data has no labels for %s, so that network stays as it is.", name)
    folder = ModelFolder.create(job.out, "lumbar")
    for name, part in base.manifest.parts.items():
        if name not in folder.manifest.parts:
            folder = folder.with_part(name, base.read_weights(name), part.settings)
    device = choose_device(job.device)
    for name, stage in trainable.items():
        torch.manual_seed(stage.seed)
        network: nn.Module
        if isinstance(stage, OSBPStage):
            if stage.epochs:
                steps = math.ceil(stage.epochs * len(data.axial("train")) / stage.batch_size)
                stage = stage.model_copy(update={"steps": steps})
            network = osbp = build_osbp(stage)
            cases, locator = data.axial("train"), load_unet(folder, "locator", device)
            centres = [locate(locator, [case.as_slice()])[0].centre for case in cases]
            losses = osbp_losses(osbp, cases, centres, stage)
        else:
            network = UNet(OUTPUTS[name], stage.widths)
            losses = _unet_losses(name, network, data, stage)
        if stage.fine_tune:
            load_part(network, base, name, device)
        fit(network, losses, stage, device=device, folder=job.out / "training", name=name)
        folder = folder.with_part(name, half_weights(network), stage.model_dump(mode="json"))
    known = base.manifest.calibration
    calibration = calibrate(
        Networks.load(folder, job.device),
        data,
        Calibration.model_validate(known) if known else None,
    )
    folder.with_calibration(calibration.model_dump(mode="json"))


def _stage(job: TrainingJob, name: str, base: ModelFolder) -> UNetStage | OSBPStage:
    """A stage that fine-tunes takes its architecture from the base model."""
    if name not in PARTS:
        raise TrainingError(f"A lumbar recipe has no stage {name}, only {', '.join(PARTS)}.")
    recipe, table = job.recipe, job.recipe.stages[name]
    if table.get("fine_tune"):
        fixed = {key: old for key, old in settings_of(base, name).items() if key in ARCHITECTURE}
        if changed := [key for key, old in fixed.items() if table.get(key, old) != old]:
            raise TrainingError(f"{name}.{changed[0]} cannot change unless fine_tune is false.")
        recipe = replace(recipe, stages={name: {**table, **fixed}})
    return recipe.stage(name, OSBPStage) if name == "osbp" else recipe.stage(name, UNetStage)


def _has_data(name: str, data: Dataset) -> bool:
    if name == "discs":
        return any(case.discs for case in data.sagittal("train"))
    return any(name == "osbp" or case.mask is not None for case in data.axial("train"))


def _unet_losses(name: str, network: nn.Module, data: Dataset, stage: UNetStage) -> Losses:
    if name == "discs":
        return disc_losses(network, data.sagittal("train"), stage)
    outlined = [case for case in data.axial("train") if case.mask is not None]
    if name == "locator":
        return locator_losses(network, outlined, data.sagittal("train"), stage)
    return outline_losses(network, outlined, stage)
