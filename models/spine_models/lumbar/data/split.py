"""Which patients are trained on. No patient is in two splits."""

import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Literal

from spine_models.training.jobs import TrainingError
from spine_models.training.splits import Split, patient_hash, split_by_hash

Series = Literal["axial", "sagittal"]
FOLDS = 5


def split_patients(
    patients: Iterable[str], series: Series, fold: int | None = None
) -> dict[str, Split]:
    """The committed split where it lists the patient, and otherwise 70:15:15 by a stable hash.

    With a `fold`, the patients outside the test split are dealt into the five groups of the
    paper's cross-validation, and that group is the validation split.
    """
    splits = {name: _committed(series).get(name) or split_by_hash(name) for name in patients}
    unlisted = [name for name in splits if name not in _committed(series)]
    if unlisted and "test" not in splits.values():
        # A small site still gets a test patient. As its set grows, a patient who was not the
        # lowest never becomes so, and thus nobody moves from training to testing.
        splits[min(unlisted, key=lambda name: (patient_hash(name) % 100, name))] = "test"
    if fold is not None:
        if fold >= FOLDS:
            raise TrainingError(f"The lumbar folds are numbered 0 to {FOLDS - 1}.")
        dealt = sorted((name for name in splits if splits[name] != "test"), key=patient_hash)
        for place, name in enumerate(dealt):
            splits[name] = "validation" if place % FOLDS == fold else "train"
    return splits


@cache
def _committed(series: Series) -> dict[str, Split]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())[series]
    return {patient: split for split, patients in table.items() for patient in patients.split()}
