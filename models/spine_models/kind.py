"""What a kind of study provides. Importing one needs no torch; loading its model does."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from spine_models.findings import Assessment, Markup, Measurement, Structure
from spine_models.folder import SHIPPED, ModelFolder
from spine_models.thresholds import Thresholds
from spine_models.training.jobs import Evaluation, EvaluationJob, TrainingJob

StudyT = TypeVar("StudyT")
StudyT_contra = TypeVar("StudyT_contra", contravariant=True)


class Model(Protocol[StudyT_contra]):
    def assess(self, study: StudyT_contra) -> Assessment:
        """Measure the study, with intervals and without flags, or raise `Declined`."""


@dataclass(frozen=True)
class Phantom(Generic[StudyT]):
    """A drawn study, with the measurements that its exact geometry gives."""

    study: StudyT
    truth: Assessment


@dataclass(frozen=True)
class Reviewed(Generic[StudyT]):
    """A study with markup that a reader accepted or corrected. Its names are letters and digits."""

    patient: str  # a pseudonym
    name: str
    study: StudyT
    markup: Markup


@dataclass(frozen=True, kw_only=True)
class Kind(Generic[StudyT]):
    name: str  # also its queue and its folder of weights
    title: str
    algorithm: str
    body_part: str  # DICOM's defined term
    names: frozenset[str]  # of its measurements
    thresholds: Mapping[str, Thresholds]
    recipes: Path  # a folder of `<recipe>.toml`
    levels: tuple[str, ...]  # what a reader may number a view or a vertebra as, from the head down
    landmarks: tuple[str, ...] = ()  # what a reader places on a view
    structures: tuple[Structure, ...] = ()  # what a reader outlines on a view
    measure: Callable[[Markup], tuple[Measurement, ...]]
    """Geometry alone: no intervals or flags. Raises `Declined` for impossible markup."""
    left_out: Callable[[Sequence[Measurement]], tuple[str, ...]]
    """What these lack, in a reader's words, so that a gap is never read as a normal result."""
    renumber: Callable[[Markup, int], Markup]
    """Shift every level by so many steps towards the feet, dropping what leaves the range."""
    load: Callable[[ModelFolder, str], Model[StudyT]]  # the folder and a device
    phantom: Callable[[int], Phantom[StudyT]]  # from a seed
    train: Callable[[TrainingJob], None]
    evaluate: Callable[[EvaluationJob], Evaluation]
    save_reviewed: Callable[[Iterable[Reviewed[StudyT]], Path], None]
    """Fill a folder that `train` and `evaluate` read."""

    def folder(self, path: Path | None = None) -> ModelFolder:
        """The model at `path`, or the shipped one."""
        return ModelFolder.open(path or SHIPPED / self.name, self.name)
