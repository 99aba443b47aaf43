"""Pictures as Secondary Capture images, which every viewer shows."""

from collections.abc import Iterator, Sequence

import highdicom as hd
import numpy as np
from PIL import Image
from pydicom import Dataset

from dicom_node.results.filing import Filing, new_uid
from dicom_node.results.objects import ObjectKind
from spine_models.summary import provenance


def secondary_captures(
    filing: Filing, kind: ObjectKind, pictures: Sequence[Image.Image]
) -> Iterator[Dataset]:
    """One series. It has no pixel spacing, so that nobody measures millimetres on a picture."""
    series_uid = new_uid()
    # Some viewers split a series whose images differ in size.
    width, height = np.max([picture.size for picture in pictures], axis=0).tolist()
    for number, picture in enumerate(pictures, start=1):
        capture = hd.sc.SCImage(
            pixel_array=np.asarray(picture.crop((0, 0, width, height))),
            photometric_interpretation="RGB",
            bits_allocated=8,
            coordinate_system="PATIENT",
            patient_orientation=("L", "P"),
            study_instance_uid=filing.findings.study_uid,
            **filing.instance(kind, series_uid, number),
        )
        capture.PatientOrientation = []  # highdicom demands one; a sheet of figures has none
        capture.ConversionType = "WSD"
        capture.BurnedInAnnotation = "NO"  # which is to say, none that identifies the patient
        capture.ImageComments = provenance(filing.findings)
        filing.name_body_part(capture)
        yield capture
