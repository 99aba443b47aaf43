"""The cervical model: a study's films in, measurements with intervals out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spine_models.cervical.anatomy import ENDPLATES, NECK_MM
from spine_models.cervical.calibration import Calibration, Doubt
from spine_models.cervical.evidence import Evidence, reportable
from spine_models.cervical.measure import landmarks_of, measure
from spine_models.cervical.motion import positions
from spine_models.cervical.pyramid import Pyramid, pixel_aspect
from spine_models.cervical.reader import NeckReader
from spine_models.findings import Assessment, Declined, Markup, Position, View
from spine_models.folder import ModelFolder
from spine_models.inputs import Floats, Radiograph, RadiographStudy
from spine_models.networks.runtime import choose_device

NOT_A_NECK = "No film shows a lateral view of the cervical spine."
SMALLEST_SIDE = 64
POSSIBLE_NECK_MM = (50, 145)  # from C2 to C7 in an adult, with any usual magnification
READING_ORDER = (Position.NEUTRAL, Position.UNKNOWN, Position.FLEXION, Position.EXTENSION)


@dataclass(frozen=True, eq=False)
class Neck:
    """A film whose levels are sure. Its corners are in square pixels, a column wide."""

    film: Radiograph
    evidence: Evidence
    corners: Floats
    impossible_length_mm: float | None = None  # by a spacing that was therefore set aside

    @property
    def doubt(self) -> Doubt:
        column_mm = self.film.spacing_mm[0] if self.film.spacing_mm else 1
        return Doubt(self.evidence.spread_mm, self.evidence.frame.pixels_per_mm * column_mm)


class CervicalModel:
    def __init__(self, folder: ModelFolder, device: str = "auto") -> None:
        self.reader = NeckReader(folder, choose_device(device))
        self.calibration = Calibration.model_validate(folder.manifest.calibration)

    def assess(self, study: RadiographStudy) -> Assessment:
        necks, refusals = [], []
        for film in study.films:
            try:
                necks.append(self.neck(film, self.examine(film)))
            except Declined as refusal:
                refusals.append(refusal)
        # A neck that cannot be measured, or a damaged film, says more than another view does.
        telling = sorted(
            (refusal for refusal in refusals if refusal.reason != NOT_A_NECK),
            key=lambda refusal: not refusal.of_spine,
        )
        if not necks:
            raise telling[0] if telling else Declined(NOT_A_NECK)
        return self.report(necks, [f"A film was passed over. {one.reason}" for one in telling])

    def examine(self, film: Radiograph) -> Evidence | None:
        if min(film.shape) < SMALLEST_SIDE or not 0.2 < pixel_aspect(film) < 5:
            return None
        pyramid = Pyramid(film.decode(), pixel_aspect(film))  # `pixels` would keep every film
        return self.reader.read(pyramid, self.calibration.presence)

    def neck(self, film: Radiograph, evidence: Evidence | None) -> Neck:
        if evidence is None:
            raise Declined(NOT_A_NECK)
        corners = reportable(evidence, self.calibration)
        if film.spacing_mm:
            length_mm = NECK_MM * evidence.frame.pixels_per_mm * film.spacing_mm[0]
            if not POSSIBLE_NECK_MM[0] < length_mm < POSSIBLE_NECK_MM[1]:
                bare = replace(film, spacing_mm=None, scale=None, pixel_aspect=pixel_aspect(film))
                return Neck(bare, evidence, corners, impossible_length_mm=length_mm)
        return Neck(film, evidence, corners)

    def report(self, necks: Sequence[Neck], notes: Sequence[str] = ()) -> Assessment:
        coded = [neck.film.position for neck in necks]
        facings = [neck.evidence.frame.facing for neck in necks]
        named = positions(coded, [neck.corners for neck in necks], facings)
        ordered = sorted(zip(necks, named, strict=True), key=lambda p: READING_ORDER.index(p[1]))
        shown = dict(zip((neck for neck, _ in ordered), _views(ordered), strict=True))
        markup = Markup(
            views=tuple(shown.values()),
            landmarks=tuple(
                landmark
                for neck, view in shown.items()
                for landmark in landmarks_of(view, neck.corners / (1, pixel_aspect(neck.film)))
            ),
        )
        doubts = {neck.film.key: neck.doubt for neck in necks}
        notes = [*(note for neck, view in shown.items() for note in _notes(neck, view)), *notes]
        if named != coded:
            notes.append("Flexion and extension were told apart by the curve of the neck.")
        return Assessment(
            views=markup.views,
            landmarks=markup.landmarks,
            measurements=self.calibration.with_intervals(measure(markup), doubts),
            notes=tuple(dict.fromkeys(notes)),
        )


def _views(necks: Sequence[tuple[Neck, Position]]) -> Iterator[View]:
    totals, seen = Counter(position for _, position in necks), Counter[Position]()
    for neck, position in necks:
        seen[position] += 1
        title = "Lateral" if position is Position.UNKNOWN else position.capitalize()
        yield View(
            image_uid=neck.film.uid,
            frame=neck.film.frame,
            title=f"{title} {seen[position]}" if totals[position] > 1 else title,
            spacing_mm=neck.film.spacing_mm,
            pixel_aspect=pixel_aspect(neck.film),
            position=position,
            scale=neck.film.scale,
            upright=neck.film.upright,
        )


def _notes(neck: Neck, view: View) -> Iterator[str]:
    hidden = [ENDPLATES[index] for index in np.flatnonzero(np.isnan(neck.corners[:, 0, 0]))]
    if hidden:
        yield f"{view.title}: endplates not seen clearly are left out ({', '.join(hidden)})."
    if neck.impossible_length_mm:
        yield (
            f"{view.title}: the pixel spacing would make C2 to C7 {neck.impossible_length_mm:.0f} "
            "mm long, which cannot be right, so only angles are given."
        )
    elif view.spacing_mm is None:
        yield f"{view.title}: the film has no pixel spacing, so only angles are given."
