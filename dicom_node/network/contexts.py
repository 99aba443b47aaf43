"""Which SOP classes and transfer syntaxes we accept."""

from collections.abc import Iterable
from functools import lru_cache

from pydicom import uid
from pynetdicom.presentation import PresentationContext, build_context
from pynetdicom.service_class import ServiceClass, StorageServiceClass, VerificationServiceClass
from pynetdicom.sop_class import uid_to_service_class

from dicom_node.images.header import INPUT_CLASSES

UNCOMPRESSED = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
LOSSLESS = (
    *UNCOMPRESSED,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
)
LOSSY = (
    uid.JPEGBaseline8Bit,
    uid.JPEGExtended12Bit,
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
    uid.HTJ2K,
)


def readable(sop_class: str, transfer_syntax: str) -> bool:
    """An image that we might measure must be decodable. Other objects are never opened."""
    return sop_class not in INPUT_CLASSES or transfer_syntax in LOSSLESS + LOSSY


def acceptable(proposed: Iterable[PresentationContext]) -> list[PresentationContext]:
    """Our side of the negotiation: the sender's own order, but never lossy by our choice."""
    offers: dict[str, dict[uid.UID, None]] = {}
    for context in proposed:
        if (sop_class := context.abstract_syntax) and _served(sop_class):
            syntaxes = (s for s in context.transfer_syntax if readable(sop_class, s))
            offers.setdefault(sop_class, {}).update(dict.fromkeys(syntaxes))
    return [_context(sop_class, tuple(syntaxes)) for sop_class, syntaxes in offers.items()]


@lru_cache(1024)  # a sender proposes the same each time
def _context(sop_class: str, syntaxes: tuple[uid.UID, ...]) -> PresentationContext:
    # With nothing readable on offer, the answer is that the transfer syntax is not supported.
    return build_context(
        sop_class, sorted(syntaxes or UNCOMPRESSED, key=lambda s: s not in LOSSLESS)
    )


def _served(sop_class: str) -> bool:
    """Verification, storage, and what pynetdicom does not know: private and retired classes."""
    service = uid_to_service_class(sop_class)
    return service is ServiceClass or issubclass(
        service, StorageServiceClass | VerificationServiceClass
    )
