"""One object on its way from a socket to the intake, by whichever protocol."""

import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from pydicom.uid import DeflatedExplicitVRLittleEndian

from dicom_node.network.intake import (
    Intake,
    NotUnderstood,
    OutOfResources,
    Received,
    Refused,
    Transfer,
)
from dicom_node.network.settings import NetworkLimits

log = logging.getLogger(__name__)
_MEGABYTE = 2**20


@dataclass(frozen=True)
class Inlet:
    """Where the objects of one transfer go."""

    intake: Intake
    limits: NetworkLimits
    transfer: Transfer


class SpooledObject:
    """Spools an object as it comes, so that memory does not depend on its size.

    After a refusal the remaining bytes are dropped: the sender listens only once it has finished.
    """

    def __init__(
        self, inlet: Inlet, sop_class: str, sop_uid: str, transfer_syntax: str, file_meta: bytes
    ) -> None:
        self._inlet = inlet
        self._claim = sop_class, sop_uid, transfer_syntax
        self._refusal: Refused | None = None
        self._file: BinaryIO | None = None
        self._path = Path()
        self._size = len(file_meta)
        self._inflated = 0
        deflated = transfer_syntax == DeflatedExplicitVRLittleEndian
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS) if deflated else None
        with self._refusing():
            inlet.intake.check_space()
            self._path = inlet.intake.spool / f"{inlet.transfer.id}-{uuid4().hex}"
            self._file = self._path.open("xb")
            self._file.write(file_meta)

    def write(self, chunk: bytes | memoryview) -> None:
        if self._file is None:
            return
        with self._refusing():
            self._size += len(chunk)
            if self._size > (limit := self._inlet.limits.object_megabytes) * _MEGABYTE:
                raise NotUnderstood(f"The object is larger than the limit of {limit} MB.")
            self._count_inflated(chunk)
            self._file.write(chunk)

    def finish(self) -> Refused | None:
        """Hand the object over. None means that it may be acknowledged."""
        if self._file is not None:
            with self._refusing():
                if self._inflater and not self._inflater.eof:
                    raise NotUnderstood("The deflated data set is cut short.")
                self._file.close()
                received = Received(self._inlet.transfer, self._path, self._size, *self._claim)
                self._inlet.intake.store(received)
            self.discard()
        return self._refusal

    def discard(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # closing flushes, which fails again on a full disk
                self._file.close()
            with suppress(OSError):
                self._path.unlink()
            self._file = None

    def _count_inflated(self, chunk: bytes | memoryview) -> None:
        while self._inflater and not self._inflater.eof:
            if not (size := len(self._inflater.decompress(chunk, _MEGABYTE))):
                return
            self._inflated += size
            if self._inflated > (limit := self._inlet.limits.inflated_megabytes) * _MEGABYTE:
                raise NotUnderstood(f"The object inflates past the limit of {limit} MB.")
            chunk = self._inflater.unconsumed_tail

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
            return
        except Refused as refusal:
            self._refusal = refusal
        except zlib.error:
            self._refusal = NotUnderstood("The deflated data set is damaged.")
        except OSError as error:
            self._refusal = OutOfResources(f"The object was not written: {error.strerror}.")
        except Exception as error:  # noqa: BLE001 (the border: whatever failed, the sender is told)
            # Only the type: a message may quote the data set.
            self._refusal = OutOfResources(f"The object was not stored: {type(error).__name__}.")
        self.discard()
        sender = self._inlet.transfer
        log.warning(
            "Refused an object from %s at %s. %s", sender.ae_title, sender.address, self._refusal
        )
