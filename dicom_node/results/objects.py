"""The values that cross the border of `results`. Importing them is quick."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum


class ObjectKind(StrEnum):
    SR = "sr"
    PICTURE = "picture"
    SUMMARY = "summary"
    GSPS = "gsps"
    SEG = "seg"
    PDF = "pdf"

    @property
    def note(self) -> "ObjectKind":
        """The kind that stands in for this one when there is only a note to send."""
        return self if self in (ObjectKind.SR, ObjectKind.PDF) else ObjectKind.SUMMARY


@dataclass(frozen=True, kw_only=True)
class ResultObject:
    kind: ObjectKind
    sop_class: str
    sop_uid: str
    series_uid: str
    content: bytes = field(repr=False)  # a Part 10 file in Explicit VR Little Endian
    is_note: bool = False

    def wanted_by(self, kinds: Collection[str]) -> bool:
        """Whether a destination that takes `kinds` gets this. Each one gets a note of some kind."""
        return any(self.kind == (ObjectKind(k).note if self.is_note else k) for k in kinds)


@dataclass(frozen=True, kw_only=True)
class Predecessor:
    """An earlier Structured Report of the same study, which a new one replaces."""

    series_uid: str
    sop_uid: str
