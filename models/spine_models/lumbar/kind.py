"""Lumbar MRI as a kind of study. What needs torch is imported when it is first used."""

from collections.abc import Iterable
from pathlib import Path

from spine_models.findings import Structure
from spine_models.folder import ModelFolder
from spine_models.inputs import MRStudy
from spine_models.kind import Kind, Model, Phantom, Reviewed
from spine_models.lumbar.measurements import DEFINITIONS, LEVELS, left_out, measure, renumber
from spine_models.thresholds import Thresholds
from spine_models.training.jobs import Evaluation, EvaluationJob, TrainingJob


def _load(folder: ModelFolder, device: str) -> Model[MRStudy]:
    from spine_models.lumbar.model import LumbarModel

    return LumbarModel.load(folder, device)


def _phantom(seed: int) -> Phantom[MRStudy]:
    from spine_models.lumbar.phantom import draw_phantom

    return draw_phantom(seed)


def _train(job: TrainingJob) -> None:
    from spine_models.lumbar.training.stages import train

    train(job)


def _evaluate(job: EvaluationJob) -> Evaluation:
    from spine_models.lumbar.evaluation.report import evaluate

    return evaluate(job)


def _save_reviewed(studies: Iterable[Reviewed[MRStudy]], folder: Path) -> None:
    from spine_models.lumbar.data.reviewed import save_reviewed

    save_reviewed(studies, folder)


LUMBAR: Kind[MRStudy] = Kind(
    name="lumbar",
    title="Lumbar MRI",
    algorithm="spinenode lumbar U-Net and OSBP-Net",
    body_part="LSPINE",
    names=frozenset(DEFINITIONS),
    thresholds={
        "dural_sac_area": Thresholds(below=(100, 75)),
        "dural_sac_min_area": Thresholds(below=(100, 75)),
        "dural_sac_diameter": Thresholds(below=(10,)),
        "slice_tilt": Thresholds(above=(10,)),
    },
    recipes=Path(__file__).parent / "recipes",
    levels=LEVELS,
    structures=(Structure.DISC, Structure.DURAL_SAC),
    measure=measure,
    left_out=left_out,
    renumber=renumber,
    load=_load,
    phantom=_phantom,
    train=_train,
    evaluate=_evaluate,
    save_reviewed=_save_reviewed,
)
