"""Redraw summary.png: the lumbar phantom, measured by the shipped model."""

from pathlib import Path
from tempfile import TemporaryDirectory

from dicom_node.images.synthetic import to_datasets, write
from dicom_node.results.pictures.sheets import summary_picture
from spine_models.lumbar.kind import LUMBAR
from spine_workers.models import Models
from spine_workers.pipeline import measure, select

with TemporaryDirectory() as folder:
    selection = select(LUMBAR, write(to_datasets(LUMBAR.phantom(0).study), Path(folder)))
    findings = measure(selection, Models(None, "cpu").current(LUMBAR))
    findings = findings.model_copy(update={"title": f"{findings.title} of a phantom"})
    picture = summary_picture(findings, selection.sources)
picture.save(Path(__file__).with_name("summary.png"), optimize=True)
