"""What `train` and `evaluate` are asked to do, and what an evaluation answers."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from spine_models.findings import Value
from spine_models.inputs import Slice

SettingsT = TypeVar("SettingsT", bound=BaseModel)
ReadDicom = Callable[[Path], Sequence[Slice]]
"""Every slice in a DICOM file or folder. The caller brings it: the models know no DICOM."""


class TrainingError(Exception):
    """The data or the recipe cannot be used. The message names the file or the key."""


class Settings(Value):
    """Settings that people write, so that a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid")


class Schedule(Settings):
    """How one network is optimised. A recipe's stage extends it with the network's own keys."""

    steps: int = Field(gt=0)
    batch_size: int = Field(gt=0)
    minutes: float | None = Field(None, gt=0)  # the schedule is squeezed to end within this time
    seed: int = 0
    optimiser: Literal["adamw", "adam", "sgd"] = "adamw"
    learning_rate: float = Field(1e-3, gt=0)
    weight_decay: float = Field(0.0, ge=0)
    warm_up: float = Field(0.03, ge=0, lt=1)  # share of the run
    drops: tuple[float, ...] = ()  # shares of the run where the rate falls tenfold; else a cosine
    gradient_norm: float | None = Field(None, gt=0)
    fine_tune: bool = False  # start from the base model's weights


class Corruption(Settings):
    """The degradations of Table 2 of the NF-DEKR paper, on grey levels of 0 to 255."""

    blur: float = Field(0, ge=0)
    noise: float = Field(0, ge=0)
    brightness: float = Field(1, gt=0)


@dataclass(frozen=True)
class Recipe:
    """A TOML file with one table for each stage of training."""

    name: str
    stages: Mapping[str, Mapping[str, Any]]

    @classmethod
    def read(cls, file: Path, overrides: Sequence[str] = ()) -> "Recipe":
        """Overrides are TOML lines, such as `outlines.steps=500`."""
        try:
            stages = tomllib.loads(file.read_text(encoding="utf-8-sig"))
            for override in overrides:
                stages = _merged(stages, tomllib.loads(override))
        except (OSError, ValueError) as error:
            raise TrainingError(f"Cannot read {file} with its overrides: {error}") from error
        for name, table in stages.items():
            if not isinstance(table, dict):
                raise TrainingError(f"Recipe {file.stem}: {name} must be in a stage's table.")
        return cls(file.stem, stages)

    def ordered(self, chosen: Sequence[str]) -> tuple[str, ...]:
        """The chosen stages, or all of them, in the recipe's order."""
        if unknown := [name for name in chosen if name not in self.stages]:
            known = ", ".join(self.stages)
            raise TrainingError(f"Recipe {self.name} has no stage {unknown[0]}, only {known}.")
        return tuple(name for name in self.stages if name in chosen or not chosen)

    def within(self, minutes: float, stages: Sequence[str]) -> "Recipe":
        """Share a time budget equally among those of the stages that train a network."""
        timed = [name for name in stages if "steps" in self.stages[name]]
        budgets = {name: {"minutes": minutes / len(timed)} for name in timed}
        return Recipe(self.name, _merged(dict(self.stages), budgets))

    def stage(self, name: str, settings: type[SettingsT]) -> SettingsT:
        try:
            return settings.model_validate(self.stages.get(name, {}))
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, (name, *first["loc"])))
            raise TrainingError(f"Recipe {self.name}, {key}: {first['msg']}.") from error


def _merged(table: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return table | {
        key: _merged(table[key], new)
        if isinstance(new, dict) and isinstance(table.get(key), dict)
        else new
        for key, new in changes.items()
    }


@dataclass(frozen=True, kw_only=True)
class TrainingJob:
    data: Path
    out: Path  # the model folder to make; checkpoints and loss curves go in its `training/`
    recipe: Recipe
    stages: tuple[str, ...]  # those of the recipe to run, in its order
    base: Path | None = None  # the model to fine-tune; the shipped one by default
    fold: int | None = None  # the cross-validation fold to hold out
    corruption: Corruption = field(default_factory=Corruption)
    device: str = "auto"
    read_dicom: ReadDicom | None = None


@dataclass(frozen=True, kw_only=True)
class EvaluationJob:
    data: Path
    out: Path  # where plots go
    models: tuple[Path, ...] = ()  # one model, or one for each fold; the shipped one by default
    split: Literal["validation", "test"] = "test"
    errors_only: bool = False  # for a comparison: no plots, and no checks that need no labels
    corruption: Corruption = field(default_factory=Corruption)
    device: str = "auto"
    read_dicom: ReadDicom | None = None


class Figure(Value):
    group: str  # the cases that it was measured on: "T1 test slices"
    name: str
    value: float
    unit: str = ""
    interval: tuple[float, float] | None = None  # 95% confidence
    cases: int


class CaseError(Value):
    """One value against its label, so that two models can be compared on the same patients."""

    patient: str
    case: str
    name: str
    unit: str
    error: float


class Evaluation(Value):
    figures: tuple[Figure, ...]
    errors: tuple[CaseError, ...] = ()
    notes: tuple[str, ...] = ()
