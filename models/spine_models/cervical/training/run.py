"""`spinenode train cervical`."""

from pydantic import BaseModel

from spine_models.cervical.data.dataset import Dataset
from spine_models.cervical.networks import OUTPUTS
from spine_models.cervical.training.average import average
from spine_models.cervical.training.calibrate import calibrate
from spine_models.cervical.training.paper import train_paper
from spine_models.cervical.training.settings import Averaging, Calibrating, Paper, Stage
from spine_models.cervical.training.stages import train_part
from spine_models.training.jobs import TrainingError, TrainingJob

SETTINGS: dict[str, type[BaseModel]] = dict.fromkeys(OUTPUTS, Stage) | {
    "average": Averaging,
    "calibration": Calibrating,
    "paper": Paper,
}


def train(job: TrainingJob) -> None:
    """The recipe and the data are checked in full before the first step."""
    if unknown := [name for name in job.recipe.stages if name not in SETTINGS]:
        raise TrainingError(f"There is no stage {unknown[0]}, only {', '.join(SETTINGS)}.")
    stages = {name: job.recipe.stage(name, SETTINGS[name]) for name in job.stages}
    if isinstance(paper := stages.pop("paper", None), Paper):
        train_paper(job, paper)
    if isinstance(averaging := stages.pop("average", None), Averaging):
        average(job, averaging)
    if not stages:
        return
    dataset = Dataset.read(job.data, job.corruption)
    for name, stage in stages.items():
        if isinstance(stage, Stage):
            train_part(job, name, stage, dataset.part("train", job.fold))
        elif isinstance(stage, Calibrating):
            calibrate(job, stage, dataset)
