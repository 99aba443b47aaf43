"""Everything labelled in a folder, checked and split by patient."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from spine_models.inputs import Pixels
from spine_models.lumbar.data.cases import AxialCase, SagittalCase
from spine_models.lumbar.data.nifti import read_nifti
from spine_models.lumbar.data.published import read_published
from spine_models.lumbar.data.sagittal import read_sagittal
from spine_models.lumbar.data.split import split_patients
from spine_models.lumbar.data.table import TABLE, read_table
from spine_models.lumbar.framing import above_black
from spine_models.training.corruption import corrupt
from spine_models.training.jobs import Corruption, ReadDicom, TrainingError
from spine_models.training.splits import Split


@dataclass(frozen=True)
class Dataset:
    all_axial: tuple[AxialCase, ...]
    all_sagittal: tuple[SagittalCase, ...]
    fold: int | None = None

    @classmethod
    def read(
        cls, root: Path, fold: int | None = None, read_dicom: ReadDicom | None = None
    ) -> "Dataset":
        """`root` is a table of indices, or a folder with any of the layouts in it."""
        table = root if root.is_file() else root / TABLE
        axial = (
            *read_published(root),
            *read_nifti(root, read_dicom),
            *(read_table(table, read_dicom) if table.is_file() else ()),
        )
        sagittal = tuple(read_sagittal(root))
        if not axial and not sagittal:
            raise TrainingError(
                f"{root} holds no lumbar labels: no L1_*.png masks, NIfTI masks or {TABLE}."
            )
        # A spreadsheet drops leading zeros, which must not make one patient into two.
        padded = (
            c.patient.lstrip("0").zfill(4) if c.patient.isdecimal() else c.patient for c in axial
        )
        axial = tuple(replace(c, patient=name) for c, name in zip(axial, padded, strict=True))
        return cls(axial, sagittal, fold)

    def axial(self, split: Split) -> list[AxialCase]:
        splits = split_patients({case.patient for case in self.all_axial}, "axial", self.fold)
        return [case for case in self.all_axial if splits[case.patient] == split]

    def sagittal(self, split: Split) -> list[SagittalCase]:
        splits = split_patients({case.patient for case in self.all_sagittal}, "sagittal", self.fold)
        return [case for case in self.all_sagittal if splits[case.patient] == split]

    def corrupted(self, corruption: Corruption) -> "Dataset":
        if corruption == Corruption():
            return self

        def degrade(pixels: NDArray[Any], name: str) -> Pixels:
            greys = above_black(pixels)
            return corrupt(greys / max(greys.max(), 1e-6), corruption, name)

        axial = (replace(case, pixels=degrade(case.pixels, case.name)) for case in self.all_axial)
        sagittal = (
            replace(case, images=tuple(degrade(image, case.patient) for image in case.images))
            for case in self.all_sagittal
        )
        return Dataset(tuple(axial), tuple(sagittal), self.fold)
