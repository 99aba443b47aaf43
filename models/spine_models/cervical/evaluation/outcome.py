"""One case put through a model, beside its labels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spine_models.cervical.anatomy import ENDPLATES, PITCH_MM
from spine_models.cervical.data.case import Case
from spine_models.cervical.evidence import Evidence
from spine_models.cervical.measure import landmarks_of, measure
from spine_models.cervical.model import CervicalModel, Neck
from spine_models.cervical.pose import Frame
from spine_models.findings import Declined, Markup, Measurement, Point
from spine_models.folder import ModelFolder
from spine_models.inputs import Floats, Pixels, Radiograph


@dataclass(frozen=True, eq=False)
class Outcome:
    case: Case
    evidence: Evidence | None
    neck: Neck | None = None  # none where the film was declined
    pairs: tuple[tuple[Measurement, float], ...] = ()  # each measurement with its error

    @classmethod
    def of(cls, model: CervicalModel, case: Case) -> "Outcome":
        film = as_film(case, case.pixels())
        evidence = model.examine(film)
        try:
            neck = model.neck(replace(film, decode=case.pixels), evidence)  # holds no pixels
        except Declined:
            return cls(case, evidence)
        found = model.report([neck])
        truth = {}
        if case.corners is not None:
            marks = landmarks_of(found.views[0], _labels(case) / (1, case.pixel_aspect))
            try:
                labelled = measure(Markup(views=found.views, landmarks=marks))
            except Declined:
                labelled = ()
            truth = {(m.name, m.level): m.value for m in labelled}
        pairs = tuple(
            (m, m.value - truth[m.name, m.level])
            for m in found.measurements
            if (m.name, m.level) in truth
        )
        return cls(case, evidence, neck, pairs)

    @cached_property
    def corner_errors_mm(self) -> Floats:
        """Of the reported corners that have a label."""
        assert self.neck is not None
        errors = np.linalg.norm(self.neck.corners - _labels(self.case), axis=-1)
        return np.asarray(errors[np.isfinite(errors)] * _spacing(self.case)[0])

    @property
    def level_off(self) -> bool:
        return self.neck is not None and is_level_off(self.neck.corners, self.case)


def held_out_fold(folder: ModelFolder) -> int | None:
    part = folder.manifest.parts.get("landmarks")
    fold = part.settings.get("fold") if part else None
    return fold if isinstance(fold, int) else None


def is_level_off(corners: Floats, case: Case) -> bool:
    """Whether any endplate is more than half a vertebra above or below its label."""
    labels = _labels(case)
    frame = Frame.of_neck(labels)
    along = (frame.to_mm(corners) - frame.to_mm(labels[: len(corners)]))[..., 1].mean(axis=1)
    return bool((np.abs(along) > PITCH_MM / 2).any())


def as_film(case: Case, pixels: Pixels) -> Radiograph:
    return Radiograph(
        uid=case.name,
        shape=(pixels.shape[0], pixels.shape[1]),
        decode=lambda: pixels,
        spacing_mm=_spacing(case),
    )


def _labels(case: Case) -> Floats:
    assert case.corners is not None
    return case.corners[: len(ENDPLATES)]


def _spacing(case: Case) -> Point:
    """The film's, or else nominal."""
    if case.spacing_mm or case.corners is None:
        return case.spacing_mm or (1, 1)
    nominal = 1 / Frame.of_neck(case.corners).pixels_per_mm
    return nominal, nominal
