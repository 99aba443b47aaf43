"""`spinenode evaluate lumbar`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from spine_models.findings import Contrast
from spine_models.folder import SHIPPED, ModelFolder
from spine_models.lumbar.data.cases import AxialCase, SagittalCase
from spine_models.lumbar.data.dataset import Dataset
from spine_models.lumbar.data.split import FOLDS
from spine_models.lumbar.evaluation import accuracy, plots, robustness
from spine_models.lumbar.evaluation.accuracy import Outcome
from spine_models.lumbar.evaluation.numbering import check_numbering
from spine_models.lumbar.model import LumbarModel
from spine_models.lumbar.training.axial_samples import painted_case
from spine_models.training.jobs import Evaluation, EvaluationJob, Figure, TrainingError
from spine_models.training.statistics import mean_figure, share_figure

MOST_RESTORED = 180
PAINTED = "T1 slices painted as other contrasts"


@dataclass(frozen=True)
class _Run:
    """A model with the patients that it is judged on."""

    model: LumbarModel
    axial: list[AxialCase]
    sagittal: list[SagittalCase]


def evaluate(job: EvaluationJob) -> Evaluation:
    """Several models are the folds of a cross-validation, in order, and their cases are pooled."""
    runs = _runs(job)
    cases = [case for run in runs for case in run.axial]
    outcomes = [outcome for run in runs for outcome in accuracy.run(run.model, run.axial)]
    errors = tuple(accuracy.case_errors(outcomes))
    figures: list[Figure] = []
    groups: dict[str, list[Outcome]] = {}
    for contrast in dict.fromkeys(case.contrast for case in cases):
        group = f"{job.split.capitalize()} slices, {contrast} contrast"
        measured = [outcome for outcome in outcomes if outcome.case.contrast is contrast]
        offered = sum(case.contrast is contrast for case in cases)
        figures += accuracy.outline_figures(group, measured, offered)
        if measured:
            figures += accuracy.second_reader_figures(f"{group}, OSBP-Net alone", measured)
            groups[group] = measured
    if job.errors_only:
        return Evaluation(figures=tuple(figures), errors=errors)
    first = runs[0]
    if t1 := [case for case in first.axial if case.contrast is Contrast.T1 and case.section]:
        painted = accuracy.run(first.model, [painted_case(case) for case in t1])
        figures += accuracy.outline_figures(PAINTED, painted, len(t1))
    figures += _numbering_figures(runs)
    if own := [outcome for outcome in outcomes if outcome.case in first.axial]:
        figures += robustness.storage_figures(
            first.model, own[: min(MOST_RESTORED, len(first.axial))]
        )
    figures += robustness.phantom_figures(first.model)
    figures += robustness.decline_figures(first.model, first.axial, first.sagittal)
    if outcomes:
        plots.bland_altman(groups, job.out / "bland-altman.png")
        plots.worst_cases(outcomes, job.out / "worst-cases.png")
    notes = (
        "Errors are against the data's labels, on the slices that were measured.",
        "Painted slices and phantoms are of the kinds that the networks were trained on.",
    )
    return Evaluation(figures=tuple(figures), errors=errors, notes=notes)


def _runs(job: EvaluationJob) -> list[_Run]:
    paths = job.models or (SHIPPED / "lumbar",)
    if len(paths) not in (1, FOLDS):
        raise TrainingError(f"Give one lumbar model, or {FOLDS}: one for each fold, in order.")
    models = [LumbarModel.load(ModelFolder.open(path, "lumbar"), job.device) for path in paths]
    data = Dataset.read(job.data, None, job.read_dicom).corrupted(job.corruption)
    folds = [replace(data, fold=fold) for fold in range(FOLDS)] if len(models) > 1 else [data]
    runs = [
        _Run(model, fold.axial(job.split), fold.sagittal(job.split))
        for model, fold in zip(models, folds, strict=True)
    ]
    if not any(run.axial or run.sagittal for run in runs):
        raise TrainingError(f"{job.data} has no {job.split} patients; it needs more patients.")
    return runs


def _numbering_figures(runs: Sequence[_Run]) -> Iterator[Figure]:
    group = "Levels on the sagittal series"
    patients = [
        (case.patient, check_numbering(run.model.networks.discs, case))
        for run in runs
        for case in run.sagittal
    ]
    if not patients:
        return
    right = [all(disc.offset_mm is not None for disc in discs) for _, discs in patients]
    yield share_figure(group, "patients with every disc numbered right", right)
    found = [
        (name, disc) for name, discs in patients for disc in discs if disc.offset_mm is not None
    ]
    if found:
        names = [name for name, _ in found]
        offsets, turns = zip(*((disc.offset_mm, disc.turn_deg) for _, disc in found), strict=True)
        yield mean_figure(group, "mid-disc, mean absolute error", "mm", offsets, names)
        yield mean_figure(group, "tilt, mean absolute error", "deg", turns, names)
