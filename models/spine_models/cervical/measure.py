"""From landmarks to measurements, by geometry alone."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from spine_models.cervical.anatomy import ANTERIOR, LANDMARKS, POSTERIOR, VERTEBRAE, whole
from spine_models.cervical.definitions import DEFINITIONS, Definition
from spine_models.cervical.motion import MOTIONS, motion
from spine_models.findings import (
    Declined,
    Landmark,
    Markup,
    Measurement,
    Position,
    View,
    round_value,
)
from spine_models.geometry import angle_deg, as_points, cross
from spine_models.inputs import Floats

NAMES = frozenset({*(definition.name for definition in DEFINITIONS), *MOTIONS.values()})
HEADLINES = ("cobb_angle", "sagittal_vertical_axis")  # and the range of motion made from the first
UPRIGHT_WITHIN_DEG = 50  # a neck further from the vertical is lying down, or the film is turned


def measure(markup: Markup) -> tuple[Measurement, ...]:
    """Every measurement whose corners are there; lengths only where the film has a spacing."""
    found = [m for view in markup.views for m in _on_film(view, corners_on(view, markup))]
    if not found:
        raise Declined("Too few corners are marked to measure anything.", of_spine=True)
    return (*found, *motion(found))


def left_out(measurements: Sequence[Measurement]) -> tuple[str, ...]:
    """The vertebrae without values, and the discs between the others that may hide a slip."""
    seen = {vertebra for m in measurements for vertebra in str(m.level).split("-")}
    absent = [vertebra for vertebra in VERTEBRAE if vertebra not in seen]
    if all(m.unit == "deg" for m in measurements):
        return (*absent, "listhesis and all other lengths")
    checked = {m.level for m in measurements if m.name == "listhesis"}
    discs = ["-".join(pair) for pair in pairwise(VERTEBRAE) if seen.issuperset(pair)]
    return (*absent, *(f"{disc} listhesis" for disc in discs if disc not in checked))


def renumber(markup: Markup, steps: int) -> Markup:
    """Call every vertebra `steps` lower."""
    moved = ((LANDMARKS.index(mark.name) + 4 * steps, mark) for mark in markup.landmarks)
    landmarks = tuple(
        mark.model_copy(update={"name": LANDMARKS[index]})
        for index, mark in moved
        if 0 <= index < len(LANDMARKS)
    )
    return Markup(views=markup.views, landmarks=landmarks)


def landmarks_of(view: View, corners: Floats) -> tuple[Landmark, ...]:
    return tuple(
        Landmark(image_uid=view.image_uid, frame=view.frame, name=name, point=as_points([xy])[0])
        for name, xy in zip(LANDMARKS, corners.reshape(-1, 2), strict=False)
        if np.isfinite(xy).all()
    )


def corners_on(view: View, markup: Markup) -> Floats:
    corners = np.full((len(LANDMARKS), 2), np.nan)
    for landmark in markup.landmarks:
        if landmark.name not in LANDMARKS:
            raise Declined(f"{landmark.name!r} is not a cervical landmark.", of_spine=True)
        if landmark.key == view.key:
            corners[LANDMARKS.index(landmark.name)] = landmark.point
    return corners.reshape(-1, 2, 2)


def facing_of(corners: Floats) -> int | None:
    """1 if the corners are those of a neck facing right, -1 of one facing left, else none."""
    known = np.flatnonzero(whole(corners))
    forward = corners[known, ANTERIOR] - corners[known, POSTERIOR]
    steps = np.diff(corners[known].mean(axis=1), axis=0)
    # A collapsed disc's endplates may cross, so only steps over a vertebra count.
    over_bone = (known[:-1] % 2 == 1) | (np.diff(known) > 1)
    if not over_bone.any():
        over_bone[:] = True
    signs = {*np.sign(cross(np.stack([forward[:-1], forward[1:]]), steps)[:, over_bone]).flat}
    alike = ((forward[:-1] * forward[1:]).sum(axis=1)[np.diff(known) == 1] > 0).all()
    return int(signs.pop()) if signs in ({1}, {-1}) and alike else None


def _on_film(view: View, corners: Floats) -> Iterator[Measurement]:
    spacing = np.array(view.spacing_mm or (1, view.pixel_aspect))
    corners = corners * spacing
    known = corners[whole(corners)]
    if len(known) < 2:
        return
    if (facing := facing_of(corners)) is None:
        raise Declined(
            "The corners are out of order: check anterior and posterior, upper and lower.",
            of_spine=True,
        )
    lean = angle_deg(np.array([0.0, 1.0]), (known[-1] - known[0]).mean(axis=0))
    standing = (
        view.upright is not False
        and view.position not in (Position.FLEXION, Position.EXTENSION)
        and abs(lean) < UPRIGHT_WITHIN_DEG
    )
    for definition in DEFINITIONS:
        needed = corners.reshape(-1, 2)[list(definition.corners)]
        has_unit = definition.unit == "deg" or view.spacing_mm is not None
        if has_unit and np.isfinite(needed).all() and (standing or not definition.standing):
            value, points = definition.geometry(needed, facing)
            yield _measurement(definition, view, value, points / spacing)


def _measurement(definition: Definition, view: View, value: float, points: Floats) -> Measurement:
    shown = round_value(value, definition.unit)
    notes = [definition.note, _assumption(view) if definition.standing else None]
    return Measurement(
        image_uid=view.image_uid,
        frame=view.frame,
        name=definition.name,
        label=definition.label,
        level=definition.level,
        value=value,
        unit=definition.unit,
        quantity=definition.quantity,
        structure=definition.structure,
        points=as_points(points),
        shape=definition.shape,
        headline=definition.name in HEADLINES,
        sense=definition.senses[shown < 0] if definition.senses and shown else None,
        notes=tuple(note for note in notes if note),
        position=view.position or Position.UNKNOWN,
        scale=view.scale if definition.unit == "mm" else None,
    )


def _assumption(view: View) -> str | None:
    unknown = {"upright": not view.upright, "neutral": view.position is not Position.NEUTRAL}
    assumed = " and ".join(word for word, is_unknown in unknown.items() if is_unknown)
    return f"Assumes that the neck was {assumed}." if assumed else None
