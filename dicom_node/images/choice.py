"""What a selector answers, and the checks that all selectors make."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from dicom_node.images.frames import Frame
from dicom_node.images.header import Unreadable, parsing
from dicom_node.images.limits import check_size
from dicom_node.images.sources import Instance, Sources

StudyT = TypeVar("StudyT")
ReadT = TypeVar("ReadT")

SMALLEST_SIDE = 32


@dataclass(frozen=True)
class Choice(Generic[StudyT]):
    """A model's input, or the reason that there is none."""

    study: StudyT | None
    reason: str | None = None
    notes: tuple[str, ...] = ()  # what was chosen or passed over, and why
    unfinished: bool = False  # more images are likely to come


class PassedOver:
    """Counts the images left out, by series and reason."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()

    def add(self, series: str, reason: str, images: int = 1) -> None:
        self._counts[series, reason] += images

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(
            f"Passed over {count} {'image' if count == 1 else 'images'} of {series}. {reason}"
            for (series, reason), count in sorted(self._counts.items())
        )

    @property
    def main_reason(self) -> str | None:
        reasons = Counter(reason for (_, reason) in sorted(self._counts.elements()))
        return next((reason for reason, _ in reasons.most_common(1)), None)


def series_name(instance: Instance) -> str:
    """By number, since a description may hold anything, a patient's name included."""
    number = Frame(None, (instance.dataset,)).number_of("SeriesNumber")
    return "an unnumbered series" if number is None else f"series {number:.0f}"


def usable(
    sources: Sources, read: Callable[[Instance], Iterable[ReadT]], max_pixels: int, left: PassedOver
) -> list[ReadT]:
    """What `read` makes of each grey image within the limits, whatever order they came in."""
    found: list[ReadT] = []
    for _, instance in sorted(sources.instances.items()):
        series = "a damaged series"
        try:
            with parsing():
                series = series_name(instance)
                _check_image(instance)
                check_size(instance.dataset, max_pixels)
                found += list(read(instance))
        except Unreadable as error:
            left.add(series, str(error))
    return found


def _check_image(instance: Instance) -> None:
    dataset = instance.dataset
    if not (dataset.get("Rows") and dataset.get("Columns")):
        raise Unreadable("The image's header is incomplete or cut short.")
    if not instance.header.series_uid:
        raise Unreadable("The image has no SeriesInstanceUID, which a report must refer to.")
    if dataset.get("SamplesPerPixel", 1) != 1 or dataset.get("PhotometricInterpretation") not in (
        "MONOCHROME1",
        "MONOCHROME2",
    ):
        raise Unreadable("The image is not a greyscale image.")
    if min(dataset.Rows, dataset.Columns) < SMALLEST_SIDE:
        raise Unreadable("The image is too small to measure.")
