"""The Python interface: DICOM files in, `Findings` out.

>>> import spinenode
>>> for findings in spinenode.measure("study/"):
...     print(findings.summary)
"""

import warnings
from collections.abc import Iterator, Mapping
from functools import cache
from os import PathLike
from pathlib import Path

from spine_models.findings import Findings, Measurement, Status
from spine_models.thresholds import Thresholds
from spine_workers.analysis import analyse, files_under, survey
from spine_workers.kinds import check_names
from spine_workers.models import Models

__all__ = ["Findings", "Measurement", "Status", "Thresholds", "measure"]


def measure(
    *paths: str | PathLike[str],
    model: str | PathLike[str] | None = None,
    thresholds: Mapping[str, Thresholds] | None = None,
    device: str = "auto",
) -> Iterator[Findings]:
    """Measure the studies in these files and folders, one `Findings` for each.

    `model` is a folder made by `spinenode train`, which replaces the shipped model of its kind.
    A file that cannot be read gives a warning, and a path that does not exist an error.
    """
    check_names(thresholds or ())
    found = survey(files_under(Path(path).resolve(strict=True) for path in paths))
    for file, reason in found.unreadable.items():
        warnings.warn(f"{file}: {reason}", stacklevel=2)
    models = _models(device, Path(model).resolve() if model else None)
    return (analyse(case, models, thresholds, objects=False).findings for case in found.cases)


@cache
def _models(device: str, model: Path | None) -> Models:
    from spine_models.networks.runtime import choose_device

    choose_device(device)  # so that a wrong one is an error, and not a failure of each study
    return Models(None, device, [model] if model else [])
