"""Finding the films in a data folder, and splitting them by patient."""

import csv
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from spine_models.cervical.anatomy import ENDPLATES
from spine_models.cervical.data import coco, csxa, radiographs
from spine_models.cervical.data.case import Case, visibility
from spine_models.inputs import Floats
from spine_models.training.jobs import Corruption, TrainingError
from spine_models.training.splits import Split, patient_hash, split_by_hash

FOLDS = 3


@dataclass(frozen=True)
class Dataset:
    cases: Sequence[Case]

    @classmethod
    def read(cls, data: Path, corruption: Corruption) -> "Dataset":
        """Every layout that is found in or below `data`, which may also be a COCO file."""
        cases = [replace(_with_listing(case), corruption=corruption) for case in _cases(data)]
        if not cases:
            raise TrainingError(
                f"{data} holds neither COCO keypoints nor CSXA's JSON files and images."
            )
        paths = Counter(case.image.resolve() for case in cases if isinstance(case.image, Path))
        if twice := [path for path, count in paths.items() if count > 1]:
            raise TrainingError(f"{twice[0]} is labelled twice; keep one set of labels.")
        names = Counter(case.name for case in cases)
        return cls([replace(c, name=str(c.image)) if names[c.name] > 1 else c for c in cases])

    def part(self, split: Split, fold: int | None = None) -> list[Case]:
        """With a fold, the labelled films are that fold for testing and the others for training."""
        if fold is not None and fold >= FOLDS:
            raise TrainingError(f"The folds are numbered from 0 to {FOLDS - 1}.")
        chosen = [case for case in self.cases if _split(case, fold) == split]
        return [case for case in chosen if split != "train" or not case.disputed]


def read_shapes(data: Path) -> Floats | None:
    """(films, endplates, xy) anterior corners from a `points.csv` of CSXA's, if there is one."""
    columns = [f"{name.replace(' ', '_')}_anterior_{axis}" for name in ENDPLATES for axis in "xy"]
    for file in sorted(data.rglob("points.csv")):
        table = np.genfromtxt(file, delimiter=",", names=True, encoding="utf-8-sig")
        if set(columns) <= set(table.dtype.names or ()):
            points = np.column_stack([table[column] for column in columns])
            return np.reshape(points[np.isfinite(points).all(axis=1)], (-1, len(ENDPLATES), 2))
    return None


def json_files(data: Path, *keys: str) -> list[Path]:
    """The JSON files that mention all these keys."""
    files = [data] if data.is_file() else sorted(data.rglob("*.json"))
    return [file for file in files if all(f'"{k}"'.encode() in file.read_bytes() for k in keys)]


def _cases(data: Path) -> Iterator[Case]:
    for file in json_files(data, "annotations"):
        yield from coco.read_coco(file)
    if labelme := json_files(data, "shapes", "label"):
        images = defaultdict(list)
        for file in sorted(data.rglob("*.[pP][nN][gG]")):
            images[file.stem].append(file)
        yield from (csxa.read_labelme(file, images) for file in labelme)
    for file in sorted(data.rglob(radiographs.FILE)):
        if radiographs.is_index(file):
            yield from radiographs.read_radiographs(file)


def _split(case: Case, fold: int | None) -> Split:
    if case.source != "labelled":
        return radiographs.split_of(case)
    if fold is not None:
        own = patient_hash(case.patient) % FOLDS if case.fold is None else case.fold
        return "test" if own == fold else "train"
    return split_by_hash(case.patient) if case.fold is None else "train"


def _with_listing(case: Case) -> Case:
    """The 33 public films have fixed folds, and a model-labelled account of what shoulders hide."""
    row = _listed().get(case.name)
    if row is None or case.corners is None or not isinstance(case.image, Path):
        return case
    if not hashlib.sha256(case.image.read_bytes()).hexdigest().startswith(row["sha256"]):
        return case
    visible = visibility(len(case.corners), int(row["clear_endplates"]), int(row["hidden_from"]))
    return replace(case, fold=int(row["fold"]), visible=visible, disputed=bool(row["disputed"]))


@cache
def _listed() -> dict[str, dict[str, str]]:
    with Path(__file__).with_name("folds.csv").open(newline="") as table:
        return {row["film"]: row for row in csv.DictReader(table)}
