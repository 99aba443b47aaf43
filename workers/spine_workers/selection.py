"""The first step of the pipeline: which of a study's images a model gets."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dicom_node.images.choice import Choice
from dicom_node.images.sources import Instance, Sources
from spine_models.findings import Declined, ImageKey, View
from spine_models.kind import Kind
from spine_workers.kinds import route_of

_DAMAGED = "damaged"


@dataclass(frozen=True)
class Selection:
    kind: Kind[Any]
    sources: Sources
    choice: Choice[Any]

    @property
    def study_uid(self) -> str:
        return self.sources.latest.header.study_uid if self.sources.instances else ""

    @property
    def unfinished(self) -> bool:
        return self.choice.unfinished

    @property
    def of_spine(self) -> bool:
        """Whether the headers say so. The pixels may show a spine where they do not."""
        return any(instance.header.names_spine for instance in self.sources.instances.values())

    @property
    def age_years(self) -> float | None:
        return self.sources.latest.header.age_years if self.sources.instances else None

    @property
    def views(self) -> tuple[View, ...]:
        """The images that a reader may draw on, measured by the model or not."""
        return () if self.choice.study is None else tuple(self.choice.study.views())

    @property
    def fingerprint(self) -> str:
        """Changes with the selected images' UIDs and geometry, and with the patient's identity."""
        facts: list[object] = [self.choice.study, self.choice.reason]
        if self.sources.instances:
            header = self.sources.latest.header
            facts += [header.patient_key, header.patient_name, header.birth_date, header.sex]
            facts += [header.age_years, header.accession]
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def pixel_digests(self) -> dict[str, str]:
        """Of the frames asked for so far. A result cannot depend on the pixels of any other."""
        return {frame_name(key): self._digest(key) for key in self.sources.asked}

    def pixels_match(self, digests: Mapping[str, str]) -> bool:
        """Whether those frames decode to the same values now, in whatever transfer syntax."""
        for name, digest in digests.items():
            image_uid, _, frame = name.rpartition("#")
            key = ImageKey(image_uid, int(frame) if frame else None)
            if image_uid not in self.sources.instances or self._digest(key) != digest:
                return False
        return True

    def _digest(self, key: ImageKey) -> str:
        try:
            return hashlib.sha256(self.sources.pixels(key).data).hexdigest()
        except Declined:
            return _DAMAGED


def frame_name(key: ImageKey) -> str:
    """What a frame's digest is kept under."""
    return f"{key.image_uid}#{key.frame or ''}"


def select(kind: Kind[Any], files: Iterable[Path | Instance]) -> Selection:
    """Choose among one patient's images of one study, given oldest first, from headers alone."""
    sources = Sources(files)
    choice = route_of(kind).select(sources)
    if sources.unreadable:
        lost = [
            f"Could not read {count} of the files. {why}"
            for why, count in sources.unreadable.items()
        ]
        choice = replace(choice, notes=(*choice.notes, *lost))
    if not sources.instances:
        reason = next(iter(sources.unreadable), "The study has no images.")
        choice = replace(choice, study=None, reason=reason)
    return Selection(kind, sources, choice)
