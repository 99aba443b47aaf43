"""One way to ask for a frame's attributes, in classic and in enhanced images."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from dicom_node.images.header import Unreadable, text
from spine_models.inputs import Plane


@dataclass(frozen=True)
class Frame:
    """Attributes come from the frame's functional groups, the shared ones, then the image."""

    number: int | None
    scopes: tuple[Dataset, ...]

    def text(self, *keywords: str) -> str:
        """The first of these attributes that has a value."""
        values = (
            text(scope, keyword)
            for keyword in keywords
            for scope in self.scopes
            if keyword in scope
        )
        return next(filter(None, values), "")

    def terms(self, *keywords: str) -> set[str]:
        return {term.strip() for term in self.text(*keywords).upper().split("\\")}

    def numbers(self, *keywords: str) -> tuple[float, ...]:
        """Empty where the attribute is missing or malformed."""
        try:
            values = tuple(map(float, self.text(*keywords).split("\\")))
        except ValueError:
            return ()
        return values if all(map(math.isfinite, values)) else ()

    def number_of(self, *keywords: str) -> float | None:
        return next(iter(self.numbers(*keywords)), None)

    def spacing(self, keyword: str) -> tuple[float, float] | None:
        """(between columns, between rows): DICOM stores them the other way round."""
        values = self.numbers(keyword)
        return (values[1], values[0]) if len(values) == 2 and min(values) > 0 else None

    @property
    def reference(self) -> str:
        """The frame of reference's UID. Empty where there is none, or more than one."""
        reference = self.text("FrameOfReferenceUID")
        return "" if "\\" in reference else reference

    def plane(self) -> Plane:
        origin = self.numbers("ImagePositionPatient")
        cosines = self.numbers("ImageOrientationPatient")
        spacing_mm = self.spacing("PixelSpacing")
        if len(origin) != 3 or len(cosines) != 6 or not spacing_mm:
            raise Unreadable(
                "The image has no geometry: its position, orientation or pixel spacing is missing."
            )
        axes = np.reshape(cosines, (2, 3))
        if np.abs(axes @ axes.T - np.eye(2)).max() > 0.02:
            raise Unreadable("The image's orientation is not two perpendicular unit vectors.")
        right, down = (axes / np.linalg.norm(axes, axis=1, keepdims=True)).tolist()
        return Plane((origin[0], origin[1], origin[2]), tuple(right), tuple(down), spacing_mm)


def frames(dataset: Dataset) -> list[Frame]:
    count = int(dataset.get("NumberOfFrames") or 1)
    per_frame = dataset.get("PerFrameFunctionalGroupsSequence")
    if not per_frame and count == 1:
        return [Frame(None, (dataset,))]
    if len(per_frame or ()) != count:
        raise Unreadable("The image has several frames but does not describe each of them.")
    shared = [
        macro
        for item in dataset.get("SharedFunctionalGroupsSequence") or ()
        for macro in _macros(item)
    ]
    return [
        Frame(number, (*_macros(item), *shared, dataset))
        for number, item in enumerate(per_frame, start=1)
    ]


def _macros(groups: Dataset) -> Iterator[Dataset]:
    for element in groups:
        if element.VR == "SQ" and element.value and not element.is_private:
            yield element.value[0]
