"""Choosing the axial and sagittal stacks of an MR study."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dicom_node.images import stacks
from dicom_node.images.choice import Choice, PassedOver, series_name, usable
from dicom_node.images.contrast import contrast_of, fat_suppressed
from dicom_node.images.frames import Frame
from dicom_node.images.header import Unreadable
from dicom_node.images.limits import MAX_MR_FRAME_PIXELS
from dicom_node.images.sources import Instance, Sources
from spine_models.findings import Contrast, ImageKey
from spine_models.inputs import MRStudy, Orientation, Slice, Stack

CONTRASTS = (Contrast.T2, Contrast.T1, Contrast.UNKNOWN)
SPACING_MM = (0.1, 1.5)
THICKEST_MM = 7.5
PREFERENCE = "T2 before T1, then no fat suppression, then original before derived, then the later"


class Acquisition(NamedTuple):
    """Slices that can form a stack. Sorting puts the preferred first."""

    contrast_rank: int
    fat_suppressed: bool
    derived: bool
    earliness: float
    echo_rank: float
    series_uid: str
    series: str
    frame_of_reference: str


@dataclass(frozen=True)
class _Candidate:
    image: Slice
    acquisition: Acquisition
    instance_number: float


def select_mr(sources: Sources) -> Choice[MRStudy]:
    left = PassedOver()
    candidates = usable(sources, partial(_read, sources, left), MAX_MR_FRAME_PIXELS, left)
    only_reason = None if candidates else left.main_reason
    found = _stacks(_with_one_reference(_without_localisers(candidates, left)), left)
    axial = _without_repeats([stack for stack in found if _lies(stack) == "axial"], left)
    sagittal = _best_sagittal([stack for stack in found if _lies(stack) == "sagittal"], axial, left)
    for stack in found:
        if _lies(stack) == "coronal":
            left.add(stack.series, "The image is coronal.", len(stack.slices))
    if not axial:
        reason = only_reason or "The study has no axial T2 or T1 series that can be measured."
        return Choice(None, reason, left.notes, unfinished=True)
    chosen = (*axial, *sagittal)
    notes = dict.fromkeys(
        f"Chose {stack.series}: {_lies(stack)}, {stack.contrast} contrast." for stack in chosen
    )
    return Choice(
        MRStudy(axial=tuple(axial), sagittal=tuple(sagittal)),
        notes=(*notes, *left.notes),
        unfinished=not sagittal or any(map(stacks.has_gaps, chosen)),
    )


def read_slices(path: Path) -> list[Slice]:
    """Every slice in the file or folder that `select_mr` would consider, in any plane."""
    files = [file for file in (path, *path.rglob("*")) if file.is_file()]
    sources, left = Sources(files), PassedOver()
    candidates = usable(sources, partial(_read, sources, left), MAX_MR_FRAME_PIXELS, left)
    return [candidate.image for candidate in candidates]


def _read(sources: Sources, left: PassedOver, instance: Instance) -> Iterator[_Candidate]:
    for frame in instance.frames:
        try:
            yield _candidate(sources, instance, frame)
        except Unreadable as error:
            left.add(series_name(instance), str(error))


def _candidate(sources: Sources, instance: Instance, frame: Frame) -> _Candidate:
    key = ImageKey(instance.header.sop_uid, frame.number)
    image = Slice(
        uid=key.image_uid,
        frame=key.frame,
        shape=(instance.dataset.Rows, instance.dataset.Columns),
        decode=partial(sources.pixels, key),
        plane=frame.plane(),
        thickness_mm=frame.number_of("SliceThickness") or None,
    )
    contrast = contrast_of(frame)
    if not all(SPACING_MM[0] <= step <= SPACING_MM[1] for step in image.plane.spacing_mm):
        raise Unreadable("The MR image's pixel spacing is outside {} to {} mm.".format(*SPACING_MM))
    if (image.thickness_mm or 0) > THICKEST_MM:
        raise Unreadable(f"The slice is thicker than {THICKEST_MM} mm, as a localiser's are.")
    # Slabs of one series may differ a little in echo time; separate echoes differ a lot.
    echo = round((frame.number_of("EffectiveEchoTime", "EchoTime") or 0) / 10)
    acquisition = Acquisition(
        contrast_rank=CONTRASTS.index(contrast),
        fat_suppressed=fat_suppressed(frame),
        derived="DERIVED" in frame.terms("FrameType", "ImageType"),
        earliness=-(frame.number_of("SeriesNumber") or 0),
        echo_rank=abs(echo - 10) if contrast is Contrast.T2 else echo,
        series_uid=instance.header.series_uid,
        series=series_name(instance),
        frame_of_reference=frame.reference,
    )
    return _Candidate(image, acquisition, frame.number_of("InstanceNumber") or 0)


def _lies(stack: Stack) -> Orientation:
    return stack.slices[0].plane.orientation


def _without_localisers(candidates: list[_Candidate], left: PassedOver) -> list[_Candidate]:
    planes: dict[str, set[Orientation]] = defaultdict(set)
    for candidate in candidates:
        planes[candidate.acquisition.series_uid].add(candidate.image.plane.orientation)
    kept = []
    for candidate in candidates:
        if len(planes[candidate.acquisition.series_uid]) == 3:
            left.add(candidate.acquisition.series, "The series is a three-plane localiser.")
        else:
            kept.append(candidate)
    return kept


def _with_one_reference(candidates: list[_Candidate]) -> list[_Candidate]:
    """A series has one frame of reference. Where an anonymiser gave each image its own, none."""
    references: dict[str, set[str]] = defaultdict(set)
    for candidate in candidates:
        references[candidate.acquisition.series_uid].add(candidate.acquisition.frame_of_reference)
    return [
        replace(candidate, acquisition=candidate.acquisition._replace(frame_of_reference=""))
        if len(references[candidate.acquisition.series_uid]) > 1
        else candidate
        for candidate in candidates
    ]


def _stacks(candidates: list[_Candidate], left: PassedOver) -> list[Stack]:
    groups: dict[Acquisition, list[Slice]] = defaultdict(list)
    for candidate in sorted(candidates, key=lambda candidate: candidate.instance_number):
        groups[candidate.acquisition].append(candidate.image)
    found: list[Stack] = []
    for acquisition in sorted(groups):
        runs = stacks.split(groups[acquisition])
        if twice := len(groups[acquisition]) - sum(map(len, runs)):
            left.add(acquisition.series, "A later image of the series is in the same place.", twice)
        found += (
            Stack(
                slices=run,
                contrast=CONTRASTS[acquisition.contrast_rank],
                series=acquisition.series,
                frame_of_reference=acquisition.frame_of_reference or None,
            )
            for run in sorted(runs, key=lambda run: -run[0].centre_mm[2])
        )
    return found


def _without_repeats(found: list[Stack], left: PassedOver) -> list[Stack]:
    kept: list[Stack] = []
    for stack in found:
        if better := next((other for other in kept if stacks.repeats(stack, other)), None):
            reason = f"The same place is in {better.series}, which is preferred ({PREFERENCE})."
            left.add(stack.series, reason, len(stack.slices))
        else:
            kept.append(stack)
    return kept


def _best_sagittal(found: list[Stack], axial: list[Stack], left: PassedOver) -> list[Stack]:
    """Those of the best contrast, preferring the axial stacks' frame of reference."""
    references = {stack.frame_of_reference for stack in axial}
    matching = [stack for stack in found if stack.frame_of_reference in references] or found
    best = [stack for stack in matching if stack.contrast is matching[0].contrast]
    for stack in found:
        if stack not in best:
            left.add(stack.series, "Another sagittal series is preferred.", len(stack.slices))
    return _without_repeats(best, left)
