"""A model that needs no weights and no torch, and small studies for it.

`python -m tests.support.stand_in ARGUMENTS` is `spinenode ARGUMENTS` with this model.
"""

import os
import signal

import numpy as np
from pydicom import uid

from spine_models.findings import Algorithm, Assessment, Declined, Measurement
from spine_workers.devices import Devices
from spine_workers.models import Models
from tests.support import studies

NAME, PATIENT_ID, BIRTH_DATE = "Standin^Phantom", "STANDIN-7731", "19570923"
DEADLY_SIDE = 49  # an image of this size ends the process, as the out-of-memory killer would
FAULTY_SIDE = 50  # and one of this size raises an error that quotes the patient


class StandIn:
    """Draws one line on the first image. Its length follows from the pixels of them all."""

    def __init__(self):
        self.version = "1"
        self.calls = 0
        self.before = None  # called at each study, to raise or to make something happen meanwhile

    @property
    def algorithm(self):
        return Algorithm(name="stand-in", version=self.version, digest=f"digest-{self.version}")

    def assess(self, study):
        self.calls += 1
        if self.before:
            self.before()
        images = getattr(study, "films", None) or [s for a in study.axial for s in a.slices]
        if images[0].shape[0] == DEADLY_SIDE:
            os.kill(os.getpid(), signal.SIGKILL)
        if images[0].shape[0] == FAULTY_SIDE:
            raise ValueError(f"{NAME} {PATIENT_ID}")
        if not any(image.pixels.any() for image in images):
            raise Declined("The images are blank.")
        view = study.views()[0]
        length = 5 + sum(float(image.pixels[0, :8].sum()) for image in images) % 3001 / 100
        value = length * view.spacing_mm[0]
        line = Measurement(
            image_uid=view.image_uid,
            frame=view.frame,
            name="disc_height_anterior",
            label="anterior disc height",
            level="C4-C5",
            value=value,
            unit="mm",
            interval=(value - 1, value + 1),
            quantity="height",
            structure="disc",
            points=((4, 4), (4 + length, 4)),
            shape="line",
            headline=True,
        )
        return Assessment(views=(view,), measurements=(line,))


def install(setattr=setattr):
    """Have every kind use one stand-in. Pass `monkeypatch.setattr` to have it undone."""
    model = StandIn()
    setattr(Models, "current", lambda self, kind: model)
    setattr(Devices, "warm_up", lambda self: None)
    return model


def _patient(attributes):
    patient = {"PatientName": NAME, "PatientID": PATIENT_ID, "PatientBirthDate": BIRTH_DATE}
    return patient | attributes


def films(count=1, *, seed=0, side=48, blank=False, **attributes):
    """A new study of radiographs."""
    attributes = _patient({"StudyInstanceUID": uid.generate_uid()} | attributes)
    images = (studies.texture((side, side), seed + n) * (not blank) for n in range(count))
    return [studies.film_study(pixels, 0.5, **attributes)[0] for pixels in images]


def mri(**attributes):
    """A new study of three axial slices, and then the three sagittal ones that finish it."""
    attributes = _patient({"StudyInstanceUID": uid.generate_uid()} | attributes)
    attributes["FrameOfReferenceUID"] = uid.generate_uid()
    sideways = {"right": (0, 1, 0), "down": (0, 0, -1)}
    axial = [studies.mr_slice(studies.texture(seed=n), 4.0 * n, spacing_mm=1.5) for n in range(3)]
    sagittal = [
        studies.mr_slice(studies.texture(), spacing_mm=1.5, centre_mm=(4.0 * n, 0, 0), **sideways)
        for n in (-1, 0, 1)
    ]
    return studies.mr_study(axial, **attributes) + studies.mr_study(sagittal, **attributes)


def repaint(dataset):
    """Give the image other pixels under the same UID."""
    dataset.PixelData = (4095 - np.frombuffer(dataset.PixelData, np.uint16)).tobytes()
    return dataset


if __name__ == "__main__":
    from spine_admin.cli.main import main

    install()
    main()
