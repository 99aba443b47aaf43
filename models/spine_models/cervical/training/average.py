"""The mean of models that were fine-tuned from one start (Wortsman et al. 2022, "model soups")."""

import torch

from spine_models.cervical.networks import OUTPUTS, load
from spine_models.cervical.training.settings import Averaging
from spine_models.folder import ModelFolder
from spine_models.networks.runtime import half_weights
from spine_models.training.jobs import TrainingJob


def average(job: TrainingJob, settings: Averaging) -> None:
    """Gives the folds' training to one model, as a start for training on all the films."""
    folders = [ModelFolder.open(path, "cervical") for path in settings.models]
    for part in OUTPUTS:
        networks = [load(folder, part, torch.device("cpu")) for folder in folders]
        states = [network.state_dict() for network in networks]
        networks[0].load_state_dict(
            {name: sum(state[name] for state in states) / len(states) for name in states[0]}
        )
        ModelFolder.create(job.out, "cervical").with_part(
            part,
            half_weights(networks[0]),
            folders[0].manifest.parts[part].settings | {"fold": None},
        )
