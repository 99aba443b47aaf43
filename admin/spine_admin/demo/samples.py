"""One phantom study of each kind, as DICOM files."""

from dataclasses import dataclass
from pathlib import Path

from dicom_node.images.synthetic import to_datasets, write
from spine_models.findings import Assessment
from spine_workers.kinds import KINDS


@dataclass(frozen=True)
class Sample:
    study_uid: str
    files: list[Path]
    truth: Assessment


def draw_samples(folder: Path) -> list[Sample]:
    samples = []
    for number, kind in enumerate(KINDS.values(), start=1):
        phantom = kind.phantom(0)
        datasets = to_datasets(
            phantom.study,
            PatientName=f"PHANTOM^{kind.name.upper()}",
            PatientID=f"PHANTOM-{number}",
            AccessionNumber=f"DEMO-{number}",
            StudyDescription=f"{kind.title} phantom",
        )
        samples.append(Sample(datasets[0].StudyInstanceUID, write(datasets, folder), phantom.truth))
    return samples
