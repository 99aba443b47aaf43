"""Lateral cervical radiographs as a kind of study. Importing this does not import torch."""

from collections.abc import Iterable
from pathlib import Path

from spine_models.cervical.anatomy import LANDMARKS, VERTEBRAE
from spine_models.cervical.measure import NAMES, left_out, measure, renumber
from spine_models.cervical.phantom import phantom
from spine_models.folder import ModelFolder
from spine_models.inputs import RadiographStudy
from spine_models.kind import Kind, Model, Reviewed
from spine_models.thresholds import Thresholds
from spine_models.training.jobs import Evaluation, EvaluationJob, TrainingJob


def _load(folder: ModelFolder, device: str) -> Model[RadiographStudy]:
    from spine_models.cervical.model import CervicalModel

    return CervicalModel(folder, device)


def _train(job: TrainingJob) -> None:
    from spine_models.cervical.training.run import train

    train(job)


def _evaluate(job: EvaluationJob) -> Evaluation:
    from spine_models.cervical.evaluation.run import evaluate

    return evaluate(job)


def _save_reviewed(studies: Iterable[Reviewed[RadiographStudy]], folder: Path) -> None:
    from spine_models.cervical.data.reviewed import save_reviewed

    save_reviewed(studies, folder)


CERVICAL: Kind[RadiographStudy] = Kind(
    name="cervical",
    title="Cervical radiograph",
    algorithm="spinenode NF-DEKR",
    body_part="CSPINE",
    names=NAMES,
    thresholds={"listhesis": Thresholds(above=(2, 3.5))},
    recipes=Path(__file__).with_name("recipes"),
    levels=VERTEBRAE,
    landmarks=LANDMARKS,
    measure=measure,
    left_out=left_out,
    renumber=renumber,
    load=_load,
    phantom=phantom,
    train=_train,
    evaluate=_evaluate,
    save_reviewed=_save_reviewed,
)
