"""A study's source files: their headers, and their pixels when asked for."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydicom import Dataset

from dicom_node.images.decoding import decode
from dicom_node.images.frames import Frame, frames
from dicom_node.images.header import Header, Unreadable, describe, read_header
from spine_models.findings import Declined, ImageKey
from spine_models.inputs import Pixels, Plane

KEPT_BYTES = 100 * 2**20  # of decoded frames, besides the latest; a usual study's all fit


@dataclass(frozen=True)
class Instance:
    path: Path
    dataset: Dataset  # without pixel data
    header: Header

    @classmethod
    def read(cls, path: Path) -> "Instance":
        dataset = read_header(path)
        return cls(path, dataset, describe(dataset))

    @cached_property
    def frames(self) -> list[Frame]:
        return frames(self.dataset)


class Sources:
    """Of several files with one SOP Instance UID, the last counts."""

    def __init__(self, files: Iterable[Path | Instance]) -> None:
        self.instances: dict[str, Instance] = {}
        self.unreadable: Counter[str] = Counter()  # how many files, for each reason
        self.asked: set[ImageKey] = set()
        self._decoded: dict[ImageKey, Pixels] = {}
        for file in files:
            try:
                instance = file if isinstance(file, Instance) else Instance.read(file)
            except Unreadable as error:
                self.unreadable[str(error)] += 1
            else:
                self.instances.pop(instance.header.sop_uid, None)  # so that it is the latest
                self.instances[instance.header.sop_uid] = instance

    @property
    def datasets(self) -> list[Dataset]:
        return [instance.dataset for instance in self.instances.values()]

    @property
    def latest(self) -> Instance:
        """The last file given, whose patient identity is the most recent."""
        return next(reversed(self.instances.values()))

    @property
    def first(self) -> Dataset:
        """The header that results take their patient and study from."""
        return self.latest.dataset

    def dataset(self, uid: str) -> Dataset:
        return self.instances[uid].dataset

    def frame(self, key: ImageKey) -> Frame:
        return self.instances[key.image_uid].frames[(key.frame or 1) - 1]

    def plane(self, key: ImageKey) -> Plane | None:
        """None for a radiograph."""
        try:
            return self.frame(key).plane()
        except Unreadable:
            return None

    def pixels(self, key: ImageKey) -> Pixels:
        """Raises `Declined` for a damaged image."""
        self.asked.add(key)
        if key not in self._decoded:
            # Each step goes through the frames in order, so the oldest are those to keep.
            while sum(pixels.nbytes for pixels in self._decoded.values()) > KEPT_BYTES:
                self._decoded.popitem()
            instance = self.instances[key.image_uid]
            try:
                self._decoded[key] = decode(instance.path, instance.dataset, key.frame)
            except Unreadable as error:
                raise Declined(str(error)) from error
        return self._decoded[key]
