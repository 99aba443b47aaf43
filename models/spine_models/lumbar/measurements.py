"""From outlines to the measurements of each level, by geometry alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spine_models.findings import (
    Declined,
    Markup,
    Measurement,
    Point,
    Quantity,
    Shape,
    Structure,
    Unit,
    View,
)
from spine_models.geometry import area, as_points
from spine_models.inputs import Floats
from spine_models.lumbar.indices import Section, crosses_itself

LEVELS = ("L1-L2", "L2-L3", "L3-L4", "L4-L5", "L5-S1")


@dataclass(frozen=True)
class Definition:
    label: str
    unit: Unit
    quantity: Quantity
    structure: Structure
    shape: Shape | None
    headline: bool = False


_SAC, _DISC = Structure.DURAL_SAC, Structure.DISC
DEFINITIONS = {
    "dural_sac_area": Definition("dural sac area", "mm2", Quantity.AREA, _SAC, Shape.OUTLINE, True),
    "dural_sac_diameter": Definition(
        "dural sac diameter", "mm", Quantity.DIAMETER, _SAC, Shape.LINE, True
    ),
    "dural_sac_min_area": Definition(
        "smallest dural sac area", "mm2", Quantity.AREA, _SAC, Shape.OUTLINE
    ),
    "disc_area": Definition("disc area", "mm2", Quantity.AREA, _DISC, Shape.OUTLINE),
    "disc_diameter": Definition("disc diameter", "mm", Quantity.DIAMETER, _DISC, Shape.LINE),
    "slice_tilt": Definition("slice tilt", "deg", Quantity.ANGLE, _DISC, None),
}


def measure(markup: Markup) -> tuple[Measurement, ...]:
    """Measure each outlined `measured` view, with the `supporting` views that follow it."""
    groups: list[list[View]] = []
    for view in markup.views:
        if view.role == "measured":
            groups.append([view])
        elif view.role == "supporting" and groups:
            groups[-1].append(view)
    outlined = {outline.key for outline in markup.outlines}
    groups = [
        [view for view in group if view.key in outlined]
        for group in groups
        if group[0].key in outlined
    ]
    levels = [group[0].level for group in groups if group[0].level]
    if twice := [level for level in levels if levels.count(level) > 1]:
        raise Declined(f"Two slices are both numbered {twice[0]}.", of_spine=True)
    return tuple(each for group in groups for each in _measure_level(group, markup))


def left_out(measurements: Sequence[Measurement]) -> tuple[str, ...]:
    """The levels without values, unless none is numbered."""
    named = {m.level for m in measurements if m.level}
    return tuple(level for level in LEVELS if named and level not in named)


def _measure_level(views: list[View], markup: Markup) -> Iterator[Measurement]:
    middle = views[0]

    def measurement(name: str, view: View, value: float, points: Floats) -> Measurement:
        return Measurement(
            name=name,
            level=middle.level,
            value=value,
            points=as_points(points),
            image_uid=view.image_uid,
            frame=view.frame,
            contrast=view.contrast,
            **vars(DEFINITIONS[name]),
        )

    def sac_area(view: View) -> float:
        return area(_outline(markup, view, _SAC) * _spacing_mm(view))

    section = Section(_outline(markup, middle, _DISC), _outline(markup, middle, _SAC))
    indices = section.indices(_spacing_mm(middle))
    disc_chord, sac_chord = section.chords()
    tightest = min(views, key=sac_area)
    yield measurement("dural_sac_area", middle, indices.dural_sac_area, section.sac)
    yield measurement("dural_sac_diameter", middle, indices.dural_sac_diameter, sac_chord)
    yield measurement(
        "dural_sac_min_area", tightest, sac_area(tightest), _outline(markup, tightest, _SAC)
    )
    yield measurement("disc_area", middle, indices.disc_area, section.disc)
    yield measurement("disc_diameter", middle, indices.disc_diameter, disc_chord)
    if middle.tilt_deg is not None:
        yield measurement("slice_tilt", middle, middle.tilt_deg, disc_chord)


def _outline(markup: Markup, view: View, structure: Structure) -> Floats:
    found = [
        each for each in markup.outlines if (each.key, each.structure) == (view.key, structure)
    ]
    name = structure.replace("_", " ")
    if len(found) != 1:
        raise Declined(f"{view.title} needs one outline of the {name}.", of_spine=True)
    polygon = np.array(found[0].points, np.float64)
    if len(polygon) < 3 or crosses_itself(polygon) or area(polygon) < 1:
        raise Declined(
            f"The outline of the {name} on {view.title} must be a loop that never crosses itself.",
            of_spine=True,
        )
    return polygon


def _spacing_mm(view: View) -> Point:
    if view.spacing_mm is None:
        raise Declined(f"{view.title} has no pixel spacing.", of_spine=True)
    return view.spacing_mm


def renumber(markup: Markup, steps: int) -> Markup:
    """Shift every level so many steps towards the feet, dropping those that leave the range."""
    names = {old: LEVELS[n + steps] for n, old in enumerate(LEVELS) if 0 <= n + steps < len(LEVELS)}
    views = tuple(
        view.model_copy(
            update={
                "level": names[view.level],
                "title": view.title.replace(view.level, names[view.level]),
            }
        )
        if view.level
        else view
        for view in markup.views
        if view.level is None or view.level in names
    )
    kept = {view.key for view in views}
    return Markup(
        views=views,
        landmarks=tuple(
            mark.model_copy(update={"name": names.get(mark.name, mark.name)})
            for mark in markup.landmarks
            if mark.name in names or mark.name not in LEVELS
        ),
        outlines=tuple(outline for outline in markup.outlines if outline.key in kept),
    )
