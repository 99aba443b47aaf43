"""The border between the network and whoever keeps what arrives."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, Protocol
from uuid import uuid4


@dataclass(frozen=True)
class Transfer:
    """One association, or one STOW-RS request."""

    ae_title: str
    address: str
    protocol: Literal["dimse", "stow-rs", "c-get"] = "dimse"
    id: str = field(default_factory=lambda: uuid4().hex)


@dataclass(frozen=True)
class Received:
    """A whole Part 10 file whose data set is as it came. It has not been synced or parsed.

    The UIDs are the sender's claim: any text, and perhaps not those in the data set.
    """

    transfer: Transfer
    path: Path
    size: int
    sop_class: str
    sop_uid: str
    transfer_syntax: str


class Refused(Exception):
    """An object is not kept. The sender is told the sentence, so keep it to 64 characters."""

    status: ClassVar[int] = 0x0110  # PS3.7 C.5.21, processing failure


class OutOfResources(Refused):
    """The sender may try again later."""

    status = 0xA700  # PS3.4 table B.2-1


class NotUnderstood(Refused):
    """Sending it again will not help."""

    status = 0xC000


class Intake(Protocol):
    """Called from one thread for each transfer."""

    @property
    def spool(self) -> Path:
        """A folder on the file system that keeps the objects.

        While an object is in flight it has a file here, named `<transfer id>-<anything>`.
        """

    def check_space(self) -> None:
        """Called before each object is written. Raises `OutOfResources` on a nearly full disk."""

    def store(self, received: Received) -> None:
        """Sync the file and move it away, or raise `Refused`. Returning acknowledges it."""
