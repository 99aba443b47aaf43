"""The one training loop: seeded, resumable, with a time budget and mixed precision."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor, nn

from spine_models.networks.runtime import mixed_precision, place
from spine_models.training.checkpoint import Checkpoint, History
from spine_models.training.jobs import Schedule, TrainingError

CHECKPOINT_SECONDS = 60

Losses = Callable[[np.random.Generator], Mapping[str, Tensor]]
"""Draws a batch with the generator, runs the network and names the weighted terms of its loss."""


def fit(
    network: nn.Module,
    losses: Losses,
    schedule: Schedule,
    *,
    device: torch.device,
    folder: Path,
    name: str,
    parameters: Iterable[dict[str, Any]] | None = None,
) -> None:
    """Train the network in place, going on from the checkpoint `name` in `folder` if there is one.

    Each step's randomness comes from the seed and the step alone, so a resumed run repeats an
    unbroken one. A group in `parameters` may scale its learning rate with a `factor`.
    """
    place(network, device).train()
    optimiser = _optimiser(parameters or [{"params": network.parameters()}], schedule)
    scaler = torch.GradScaler(device.type, enabled=device.type == "cuda")
    checkpoint = Checkpoint(folder, name, schedule, network, optimiser)
    history = checkpoint.restore()
    started = time.monotonic() - history.seconds
    with Progress() as bar:
        task = bar.add_task(name, total=1)
        while (done := _share_done(history, schedule)) < 1:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate(schedule, done) * group.get("factor", 1)
            rng = np.random.default_rng([schedule.seed, history.steps])
            torch.manual_seed(int(rng.integers(2**32)))
            with mixed_precision(device):
                terms = losses(rng)
            loss = torch.stack([term.float() for term in terms.values()]).sum()
            if not loss.isfinite():
                raise TrainingError(f"The loss of {name} diverged; lower its learning_rate.")
            optimiser.zero_grad()
            scaler.scale(loss).backward()
            if schedule.gradient_norm:
                scaler.unscale_(optimiser)
                nn.utils.clip_grad_norm_(network.parameters(), schedule.gradient_norm)
            scaler.step(optimiser)
            scaler.update()
            history.add({key: term.item() for key, term in terms.items()})
            history.seconds = time.monotonic() - started
            bar.update(task, completed=done, description=f"{name}, loss {loss.item():.4f}")
            if history.seconds - checkpoint.saved_seconds > CHECKPOINT_SECONDS:
                checkpoint.save(history)
        bar.update(task, completed=1)
    checkpoint.save(history)
    checkpoint.plot(history)
    network.eval()


def learning_rate(schedule: Schedule, done: float) -> float:
    """The rate after the share `done` of the run."""
    if done < schedule.warm_up:
        return schedule.learning_rate * max(done / schedule.warm_up, 0.01)
    if schedule.drops:
        return schedule.learning_rate * 0.1 ** sum(done >= drop for drop in schedule.drops)
    return schedule.learning_rate * (1 + math.cos(math.pi * done)) / 2


def _share_done(history: History, schedule: Schedule) -> float:
    by_time = history.seconds / 60 / schedule.minutes if schedule.minutes else 0
    return max(history.steps / schedule.steps, by_time)


def _optimiser(groups: Iterable[dict[str, Any]], schedule: Schedule) -> torch.optim.Optimizer:
    decay = schedule.weight_decay
    if schedule.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=0.9, nesterov=True, weight_decay=decay)
    adam = torch.optim.AdamW if schedule.optimiser == "adamw" else torch.optim.Adam
    return adam(groups, weight_decay=decay, foreach=True)
