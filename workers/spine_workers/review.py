"""A reader's review: what they may draw on, what their drawing measures, and their verdict.

A reader supplies points and names alone. Spacing and all else about an image come from here.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from spine_db import studies
from spine_db.queries import story
from spine_db.tables import Run, Study, StudyStatus
from spine_models.findings import (
    Declined,
    Findings,
    ImageKey,
    Landmark,
    Markup,
    OnImage,
    Outline,
    Point,
    Position,
    Review,
    Status,
    Value,
    View,
)
from spine_models.geometry import as_points
from spine_models.kind import Kind
from spine_workers import actions, pipeline
from spine_workers.actions import Refused
from spine_workers.kinds import KINDS
from spine_workers.node import Node
from spine_workers.selection import frame_name

MOST_POINTS = 500  # of an outline
_SMOOTH_POINTS = 72


class Naming(OnImage):
    """The level that an image cuts, or the position that it was taken in."""

    level: str | None = None
    position: Position | None = None


class Draft(Value):
    """What a reader has drawn so far. An image without marks is no part of the result."""

    namings: Annotated[tuple[Naming, ...], Field(max_length=2000)] = ()
    landmarks: Annotated[tuple[Landmark, ...], Field(max_length=1000)] = ()
    outlines: Annotated[tuple[Outline, ...], Field(max_length=200)] = ()

    @classmethod
    def of(cls, markup: Markup) -> "Draft":
        namings = (
            Naming(**view.model_dump(include={*Naming.model_fields})) for view in markup.views
        )
        return cls(namings=tuple(namings), landmarks=markup.landmarks, outlines=markup.outlines)


@dataclass(frozen=True)
class Desk:
    """A study laid out for review."""

    node: Node
    study_id: int
    run_id: int
    kind: Kind[Any]
    findings: Findings  # to start from: the current ones, or the model's if those are a rejection
    views: tuple[View, ...]  # those of the findings, then the study's other images
    plain_titles: Mapping[ImageKey, str]
    sizes: Mapping[str, tuple[int, int]]  # columns and rows, by the image's UID

    @classmethod
    def open(cls, node: Node, study_id: int, run_id: int | None = None) -> "Desk":
        """Raises `Refused` if there is nothing to review, or `run_id` is no longer current."""
        with node.database.read() as session:
            study = session.get(Study, study_id)
            if study is None or study.run is None or study.kind is None:
                raise Refused("It has no result to review.")
            if run_id not in (None, study.run_id):
                raise Refused("The study has a newer result. Open it again.")
            if study.status in (StudyStatus.WAITING, StudyStatus.RUNNING):
                raise Refused("The study is being measured. Open it again when that is done.")
            run, kind = study.run, KINDS[study.kind]
            rejected = run.verdict == "rejected"
            findings = story.findings(session, study_id, run.original_id if rejected else run.id)
            files = tuple(map(node.store.path, studies.input_files(session, study_id)))
            if findings is None or study.purged_at or not files:
                raise Refused("Its images were removed, so it cannot be reviewed.")
        offered, sizes = _images(kind.name, files)
        if any(view.image_uid not in sizes for view in findings.views):
            raise Refused("An image of its result is no longer part of the study.")
        findings = _rescaled(node, findings, offered)
        used = {view.key for view in findings.views}
        views = (*findings.views, *(view for view in offered if view.key not in used))
        if not views:
            raise Refused("It has no image that can be marked up.")
        titles = {view.key: view.title for view in offered}
        return cls(node, study_id, run.id, kind, findings, views, titles, sizes)

    def shifted(self, draft: Draft, steps: int) -> Draft:
        """With every level so many steps towards the feet."""
        return Draft.of(self.kind.renumber(self._markup(draft), steps))

    def measure(self, draft: Draft, review: Review) -> Findings:
        """Raises `Declined`, with what to mend, for a drawing that cannot be measured."""
        return pipeline.revise(
            self.findings, self._markup(draft), review, self.node.settings.thresholds
        )

    def is_changed(self, draft: Draft) -> bool:
        now, before = self._markup(draft), self._markup(Draft.of(self.findings))
        return any(
            {*getattr(now, name)} != {*getattr(before, name)} for name in Markup.model_fields
        )

    def submit(self, draft: Draft | None, review: Review, *, actor: str) -> int:
        """Make the verdict the study's current result, which goes to the PACS. Returns its run."""
        changed = draft is not None and self.is_changed(draft)
        if review.verdict == "corrected":
            if draft is None or not changed:
                raise Refused("Nothing was changed, so there is no correction to send.")
            findings = self.measure(draft, review)
        elif self.findings.status is not Status.MEASURED:
            raise Refused("There are no values to accept or reject. Mark the images up instead.")
        elif changed and review.verdict == "accepted":
            raise Refused("The drawing was changed. Send it as a correction, or undo the changes.")
        else:
            findings = pipeline.revise(self.findings, None, review)
        return actions.record_review(
            self.node, self.study_id, findings, seen_run_id=self.run_id, actor=actor
        )

    def _markup(self, draft: Draft) -> Markup:
        self._check(draft)
        groups = list(self._groups(draft))
        if all(group[0].level for group in groups):
            groups.sort(key=lambda group: self.kind.levels.index(str(group[0].level)))
        titles = [group[0].title for group in groups]
        if twice := [title for title in titles if titles.count(title) > 1]:
            raise Declined(f"Two images are both called {twice[0]}.")
        views = [view for group in groups for view in group]
        views += [view for view in self.views if view.role == "overview"]
        kept = {view.key for view in views}
        return Markup(
            views=tuple(views),
            landmarks=tuple(mark for mark in draft.landmarks if mark.key in kept),
            outlines=tuple(mark for mark in draft.outlines if mark.key in kept),
        )

    def _groups(self, draft: Draft) -> Iterator[list[View]]:
        """Each marked view, with the marked ones that support it, under the reader's names.

        Where a level's slice is cleared, another of its slices that is fully outlined stands in.
        """
        namings = {naming.key: naming for naming in draft.namings}
        marked = {mark.key for mark in (*draft.landmarks, *draft.outlines)}
        outlines = Counter(outline.key for outline in draft.outlines)
        groups: list[list[View]] = []
        for view in self.views:
            if view.role == "measured":
                groups.append([view])
            elif view.role == "supporting":
                groups[-1].append(view)
        for first, *others in groups:
            whole = (v for v in others if outlines[v.key] == len(self.kind.structures))
            if head := first if first.key in marked else next(whole, None):
                naming = namings.get(first.key) or namings.get(head.key)
                kept = [
                    head.model_copy(update=first.model_dump(include={"role", "tilt_deg"})),
                    *(view for view in others if view.key in marked and view is not head),
                ]
                yield [self._named(view, naming) for view in kept]

    def _named(self, view: View, naming: Naming | None) -> View:
        plain = self.plain_titles.get(view.key, view.title)
        if naming and self.kind.structures and naming.level != view.level:
            title = naming.level if view.role == "measured" else None
            if naming.level and view.level:
                title = view.title.replace(view.level, naming.level)
            return view.model_copy(update={"level": naming.level, "title": title or plain})
        if naming and view.position and naming.position not in (None, view.position):
            title = plain if naming.position is Position.UNKNOWN else str(naming.position).title()
            return view.model_copy(update={"position": naming.position, "title": title})
        return view

    def _check(self, draft: Draft) -> None:
        roles = {view.key: view.role for view in self.views}
        if any(m.key not in roles for m in (*draft.namings, *draft.landmarks, *draft.outlines)):
            raise Declined("A mark is on an image that is not one of this study's.")
        if any(naming.level not in (None, *self.kind.levels) for naming in draft.namings):
            raise Declined(f"The levels are {', '.join(self.kind.levels)}.")
        for landmark in draft.landmarks:
            on_overview = roles[landmark.key] == "overview"
            names = self.kind.levels if on_overview else self.kind.landmarks
            if landmark.name not in names and landmark not in self.findings.landmarks:
                raise Declined("A landmark has a name that this kind of study does not use.")
            self._check_inside(landmark, (landmark.point,))
        if len({(mark.key, mark.name) for mark in draft.landmarks}) < len(draft.landmarks):
            raise Declined("A landmark is on one image twice.")
        for outline in draft.outlines:
            if outline.structure not in self.kind.structures or roles[outline.key] == "overview":
                raise Declined("That structure is not outlined on this kind of image.")
            if not 3 <= len(outline.points) <= MOST_POINTS:
                raise Declined(f"An outline has 3 to {MOST_POINTS} points.")
            self._check_inside(outline, outline.points)

    def _check_inside(self, mark: Landmark | Outline, points: tuple[Point, ...]) -> None:
        columns, rows = self.sizes[mark.image_uid]
        inside = all(0 <= x <= columns and 0 <= y <= rows for x, y in points)
        if not inside and mark not in (*self.findings.landmarks, *self.findings.outlines):
            raise Declined("A point lies outside its image.")


def marks_fit(node: Node, run_id: int, views: Sequence[View]) -> bool:
    """Whether these views of a run are known to have the pixels that it was made on.

    A reviewed result stands when an image comes again under its UID, perhaps with other pixels.
    """
    with node.database.read() as session:
        run = session.get_one(Run, run_id)
        study = session.get_one(Study, run.study_id)
        if study.last_received_at <= run.started_at or not views:
            return True
        files = {story.image_file(session, study.id, view.image_uid) for view in views}
        digests = {frame_name(v.key): run.pixel_digests.get(frame_name(v.key), "") for v in views}
    paths = [node.store.path(file) for file in files if file]
    return pipeline.select(KINDS[str(study.kind)], paths).pixels_match(digests)


def smooth(clicks: tuple[Point, ...], size: tuple[int, int]) -> tuple[Point, ...]:
    """A closed curve through a reader's few clicks. Straight sides would understate its area."""
    from scipy.interpolate import CubicSpline

    loop = np.array([*dict.fromkeys(clicks), *clicks[:1]])
    if len(loop) < 4:
        raise Declined("An outline needs three points or more.")
    # Centripetal knots (Lee 1989), so that clicks close together make no loops.
    knots = np.cumsum([0, *np.linalg.norm(np.diff(loop, axis=0), axis=1) ** 0.5 + 1e-3])
    curve = CubicSpline(knots, loop, bc_type="periodic")
    points = curve(np.linspace(0, knots[-1], _SMOOTH_POINTS, endpoint=False))
    return as_points(np.clip(points, 0, size))


def _rescaled(node: Node, findings: Findings, offered: Sequence[View]) -> Findings:
    """With the images' present spacing, in case one came again, calibrated, after a review."""
    scales = {view.key: view.model_dump(include={"spacing_mm", "scale"}) for view in offered}
    views = tuple(view.model_copy(update=scales.get(view.key)) for view in findings.views)
    if views == findings.views:
        return findings
    markup = Markup(views=views, landmarks=findings.landmarks, outlines=findings.outlines)
    unsigned = Review(reader="", verdict="corrected")
    return pipeline.revise(findings, markup, unsigned, node.settings.thresholds)


@lru_cache(maxsize=32)
def _images(
    kind: str, files: tuple[Path, ...]
) -> tuple[tuple[View, ...], dict[str, tuple[int, int]]]:
    """Kept, because each move of a point asks again, and a stored file never changes."""
    selection = pipeline.select(KINDS[kind], files)
    sizes = {
        uid: (instance.dataset.get("Columns") or 0, instance.dataset.get("Rows") or 0)
        for uid, instance in selection.sources.instances.items()
    }
    return selection.views, sizes
