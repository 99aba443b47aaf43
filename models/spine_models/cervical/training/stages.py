"""Running the stages of a cervical recipe."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spine_models.cervical.data.case import Case
from spine_models.cervical.data.phantoms import FIRST_TRAINING_SEED, phantom_cases
from spine_models.cervical.networks import architecture_of, build, load
from spine_models.cervical.training import losses
from spine_models.cervical.training.samples import Sample, Sampler
from spine_models.cervical.training.settings import Stage
from spine_models.folder import SHIPPED, ModelFolder
from spine_models.networks.resnet import ResNet18
from spine_models.networks.runtime import choose_device, half_weights
from spine_models.training.jobs import TrainingJob
from spine_models.training.loop import fit

TASKS = {
    "search": (Sampler.search, losses.search_losses),
    "landmarks": (Sampler.neck, losses.landmark_losses),
    "endplates": (Sampler.discs, losses.endplate_losses),
}


def base_of(job: TrainingJob) -> ModelFolder:
    return ModelFolder.open(job.base or SHIPPED / "cervical", "cervical")


def train_part(job: TrainingJob, part: str, stage: Stage, cases: Sequence[Case]) -> None:
    device = choose_device(job.device)
    torch.manual_seed(stage.seed)
    if stage.fine_tune:
        stage = stage.model_copy(update={"network": architecture_of(base_of(job), part)})
    network = load(base_of(job), part, device) if stage.fine_tune else build(part, stage.network)
    backbone = network.backbone
    if stage.imagenet and not stage.fine_tune and isinstance(backbone, ResNet18):
        backbone.load_imagenet()
    if stage.shares.get("phantoms"):
        seeds = FIRST_TRAINING_SEED + stage.seed * stage.phantoms + np.arange(stage.phantoms)
        cases = [*cases, *phantom_cases(seeds.tolist())]
    draw, score = TASKS[part]
    sampler = Sampler(cases, stage.shares)

    def step(rng: np.random.Generator) -> Mapping[str, Tensor]:
        if isinstance(backbone, ResNet18):
            backbone.freeze(stage.frozen)
        samples: list[Sample] = []
        while len(samples) < stage.batch_size:
            samples += draw(sampler, rng)
        images, *targets = (
            torch.tensor(np.array(column), dtype=torch.float32, device=device)
            for column in zip(*samples, strict=True)
        )
        return score(network(images[:, None]), losses.Targets(*targets))

    heads = [value for name, value in network.named_parameters() if not name.startswith("backbone")]
    groups: list[dict[str, Any]] = [
        {"params": backbone.parameters(), "factor": stage.backbone_rate},
        {"params": heads},
    ]
    fit(
        network,
        step,
        stage,
        device=device,
        folder=job.out / "training",
        name=part,
        parameters=groups,
    )
    ModelFolder.create(job.out, "cervical").with_part(
        part, half_weights(network), stage.model_dump(mode="json") | {"fold": job.fold}
    )
