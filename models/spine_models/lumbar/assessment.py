"""What was read on each slice, as markup, measurements with their evidence, and notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from spine_models.findings import (
    Assessment,
    Contrast,
    Declined,
    Landmark,
    Markup,
    Measurement,
    Outline,
    Reading,
    Structure,
    View,
    format_value,
)
from spine_models.geometry import as_points
from spine_models.inputs import Slice, Stack
from spine_models.lumbar import second_reader
from spine_models.lumbar.axial import Drawing
from spine_models.lumbar.calibration import Calibration, doubt
from spine_models.lumbar.checks import NOT_LUMBAR
from spine_models.lumbar.indices import Indices
from spine_models.lumbar.levels import Column, Cut
from spine_models.lumbar.measurements import measure
from spine_models.lumbar.plan import Plan

COUNTED = (
    "Levels are counted up from the lowest full disc, taken as L5-S1; "
    "counting on lumbar MRI alone is wrong in about 14% of patients."
)
NO_SACRUM = "Discs without a level could not be counted from the sacrum on the sagittal series."
NO_SAGITTAL = (
    "No sagittal series could be matched to the axial slices, so the discs are not numbered "
    "and the middle slice of each slab is taken to be mid-disc."
)


@dataclass(frozen=True)
class Measured:
    cut: Cut
    middle: Drawing
    others: tuple[Drawing, ...]  # the level's other slices that show the sac clearly
    unclear: int  # how many do not
    second: Indices

    @property
    def tightest(self) -> Drawing:
        return min((self.middle, *self.others), key=lambda each: each.indices.dural_sac_area)


@dataclass(frozen=True)
class Refused:
    cut: Cut
    objection: str | None = None  # the end of a sentence that starts "The slice"
    damage: str | None = None  # or a whole sentence, where it cannot be decoded

    @property
    def reason(self) -> str:
        return self.damage or f"The slice {self.objection}."


def assemble(
    answers: Sequence[Measured | Refused],
    plan: Plan,
    column: Column | None,
    calibration: Calibration,
) -> Assessment:
    """`answers` has one for each disc, from the head down, and at least one is measured."""
    titled = {each.cut.level or f"Disc {n}": each for n, each in enumerate(answers, start=1)}
    measured = {title: each for title, each in titled.items() if isinstance(each, Measured)}
    refused = {title: each for title, each in titled.items() if isinstance(each, Refused)}
    views: list[View] = []
    outlines: list[Outline] = []
    measurements: list[Measurement] = []
    notes = list(_notes(measured, refused, plan))
    for title, whole in measured.items():
        taken = {view.key for view in views}  # a slice midway between two levels serves the upper
        each = replace(whole, others=tuple(o for o in whole.others if o.image.key not in taken))
        markup = _markup(each, title)
        values = [_with_evidence(value, each, calibration) for value in measure(markup)]
        views += markup.views
        outlines += markup.outlines
        measurements += values
        if disputed := [
            v.label for v in values if v.second_reading and not v.second_reading.agrees
        ]:
            notes.append(
                f"{title}: the two models disagree on the {_listed(disputed)}; check the outlines."
            )
    landmarks: list[Landmark] = []
    if column and answers[0].cut.disc:
        image = column.overview
        views.append(_view(image, column.stack, role="overview", title="Levels"))
        landmarks += [
            Landmark(image_uid=image.uid, frame=image.frame, name=disc.level, point=point)
            for disc in column.discs
            for point in as_points([image.plane.to_image(disc.centre_mm)])
            if disc.level
        ]
    return Assessment(
        views=tuple(views),
        landmarks=tuple(landmarks),
        outlines=tuple(outlines),
        measurements=tuple(measurements),
        unmeasured=tuple(title for title, each in refused.items() if not each.cut.level),
        notes=tuple(notes),
    )


def _view(image: Slice, stack: Stack, **fields: object) -> View:
    known = {"spacing_mm": image.plane.spacing_mm, "contrast": stack.contrast}
    return View.model_validate(image.key._asdict() | known | fields)


def _markup(measured: Measured, title: str) -> Markup:
    """Every slice is kept, since any may be the tightest once a reader has corrected another."""
    cut, middle = measured.cut, measured.middle
    views = [_view(cut.image, cut.stack, title=title, level=cut.level, tilt_deg=cut.tilt_deg)]
    drawn = [
        (cut.image, Structure.DISC, middle.section.disc),
        (cut.image, Structure.DURAL_SAC, middle.section.sac),
    ]
    for other in measured.others:
        up_mm = cut.image.plane.distance_mm(other.image.centre_mm)
        where = f"{title}, {abs(up_mm):.0f} mm {'higher' if up_mm > 0 else 'lower'}"
        views.append(_view(other.image, cut.stack, role="supporting", title=where, level=cut.level))
        drawn.append((other.image, Structure.DURAL_SAC, other.section.sac))
    outlines = (
        Outline(image_uid=image.uid, frame=image.frame, structure=structure, points=as_points(line))
        for image, structure, line in drawn
    )
    return Markup(views=tuple(views), outlines=tuple(outlines))


def _with_evidence(value: Measurement, measured: Measured, calibration: Calibration) -> Measurement:
    """Add the interval and the second reader's value."""
    limits = calibration.of(value.contrast)
    reading, notes = None, []
    if value.name == "slice_tilt":
        half_width = calibration.tilt_deg
    elif value.name == "dural_sac_min_area":
        half_width = limits.interval.dural_sac_area * doubt(measured.tightest).dural_sac_area
        if measured.unclear:
            notes.append(
                f"{measured.unclear} of the level's slices could not be outlined, "
                "and may be tighter."
            )
    else:
        place = Indices._fields.index(value.name)
        half_width = limits.interval[place] * doubt(measured.middle)[place]
        second = measured.second[place]
        agrees = abs(second - value.value) <= limits.agreement[place]
        reading = Reading(model=second_reader.NAME, value=second, agrees=agrees)
        if not agrees:
            notes.append(f"{second_reader.NAME} disagrees: {format_value(second, value.unit)}.")
    interval = (max(0.0, value.value - half_width), value.value + half_width)
    return value.model_copy(
        update={"interval": interval, "second_reading": reading, "notes": tuple(notes)}
    )


def _notes(measured: dict[str, Measured], refused: dict[str, Refused], plan: Plan) -> Iterator[str]:
    cuts = [each.cut for each in measured.values()]
    if any(cut.level for cut in cuts):
        yield COUNTED
    if not all(cut.level for cut in cuts):
        yield NO_SACRUM if cuts[0].disc else NO_SAGITTAL
    sources: dict[str, list[str]] = {}
    for title, cut in zip(measured, cuts, strict=True):
        sources.setdefault(_source(cut.stack), []).append(title)
    for source, titles in sources.items():
        yield (
            f"{_listed(titles)}: measured on {source}."
            if len(sources) > 1
            else f"Measured on {source}."
        )
    for title, each in refused.items():
        yield f"{title} was not measured. {each.reason}"
    if plan.missed:
        yield f"No axial slice goes through the middle of {_listed(plan.missed)}."
    if plan.off_disc:
        yield f"Slices of {_series(plan.off_disc)} that miss the lumbar discs were not measured."
    if plan.unplaced:
        yield f"Slices of {_series(plan.unplaced)} were not measured: their levels are unknown."


def explain(plan: Plan, refused: Sequence[Refused], *, of_spine: bool) -> Declined:
    """Why no disc was measured."""
    if specific := [each for each in refused if each.objection != NOT_LUMBAR]:
        reason = specific[0].reason
    elif refused or not of_spine:
        reason = "The axial slices do not look like lumbar disc levels."
    elif plan.unplaced:
        reason = (
            "The axial series is one long stack, and no sagittal series shows where its discs are; "
            "send the study with a sagittal series in the same frame of reference."
        )
    else:
        reason = "No axial slice goes through the middle of a lumbar disc."
    return Declined(reason, of_spine=of_spine)


def _source(stack: Stack) -> str:
    contrast = "unknown contrast" if stack.contrast is Contrast.UNKNOWN else stack.contrast
    return f"{stack.series} ({contrast})"


def _series(stacks: Sequence[Stack]) -> str:
    return _listed(list(dict.fromkeys(stack.series for stack in stacks)))


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
