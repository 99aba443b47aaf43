"""A training run's state on disk, as safetensors, with its loss curves."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from matplotlib.figure import Figure
from pydantic import BaseModel
from torch import nn

from spine_models.training.jobs import Schedule, TrainingError


class History(BaseModel):
    steps: int = 0
    seconds: float = 0
    losses: dict[str, list[float]] = {}

    def add(self, terms: dict[str, float]) -> None:
        self.steps += 1
        for name, value in terms.items():
            self.losses.setdefault(name, []).append(float(f"{value:.5g}"))


@dataclass
class Checkpoint:
    folder: Path
    name: str
    schedule: Schedule
    network: nn.Module
    optimiser: torch.optim.Optimizer
    saved_seconds: float = 0

    def save(self, history: History) -> None:
        tensors = {f"network/{key}": value for key, value in self.network.state_dict().items()}
        for index, state in self.optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{key}": value for key, value in state.items()}
        self.folder.mkdir(parents=True, exist_ok=True)
        safetensors.torch.save_file(
            {key: value.cpu().contiguous() for key, value in tensors.items()},
            self._file("partial"),
            {"history": history.model_dump_json(), "schedule": self.schedule.model_dump_json()},
        )
        self._file("partial").replace(self._file("safetensors"))
        with self._file("csv").open("w", newline="") as table:
            csv.writer(table).writerows(
                [history.losses, *zip(*history.losses.values(), strict=False)]
            )
        self.saved_seconds = history.seconds

    def restore(self) -> History:
        file = self._file("safetensors")
        if not file.exists():
            return History()
        with safetensors.safe_open(file, "pt") as opened:
            metadata = opened.metadata()
        if metadata["schedule"] != self.schedule.model_dump_json():
            raise TrainingError(f"{file} is from a run with other settings; choose another --out.")
        owners: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
        for key, tensor in safetensors.torch.load_file(file).items():
            owner, name = key.split("/")
            owners[owner][name] = tensor
        self.network.load_state_dict(owners.pop("network"))
        state = {int(index): tensors for index, tensors in owners.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
        history = History.model_validate_json(metadata["history"])
        self.saved_seconds = history.seconds
        return history

    def plot(self, history: History) -> None:
        figure = Figure(layout="constrained")
        axes = figure.add_subplot(title=self.name, xlabel="step", ylabel="loss", yscale="log")
        window = max(1, history.steps // 100)
        for name, values in history.losses.items():
            axes.plot(np.convolve(values, np.ones(window) / window, "valid"), label=name)
        axes.legend()
        figure.savefig(self._file("png"))

    def _file(self, suffix: str) -> Path:
        return self.folder / f"{self.name}.{suffix}"
