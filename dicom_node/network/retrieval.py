"""Retrieves a study from an archive: Study Root C-GET or C-MOVE, PS3.4 C.4.2 and C.4.3."""

from collections.abc import Iterable

from pydicom import Dataset, uid
from pynetdicom.presentation import PresentationContext, build_context, build_role

from dicom_node.images.header import INPUT_CLASSES
from dicom_node.network.calling import associate
from dicom_node.network.contexts import LOSSLESS, LOSSY, UNCOMPRESSED
from dicom_node.network.errors import Unreachable
from dicom_node.network.intake import Intake, Transfer
from dicom_node.network.settings import Archive, Listener
from dicom_node.network.spool import Inlet

_MOVE, _GET = "1.2.840.10008.5.1.4.1.2.2.2", "1.2.840.10008.5.1.4.1.2.2.3"
_LOW_PRIORITY = 2
_UNKNOWN_DESTINATION = 0xA801
# What else lies in such studies. C-GET must name each class, or the archive reports a failure.
_COMPANIONS = (
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
    uid.GrayscaleSoftcopyPresentationStateStorage,
    uid.KeyObjectSelectionDocumentStorage,
    uid.BasicTextSRStorage,
    uid.EnhancedSRStorage,
    uid.ComprehensiveSRStorage,
    uid.Comprehensive3DSRStorage,
    uid.XRayRadiationDoseSRStorage,
    uid.EncapsulatedPDFStorage,
    uid.SegmentationStorage,
    uid.SpatialRegistrationStorage,
    uid.RawDataStorage,
    uid.MRSpectroscopyStorage,
    uid.EnhancedMRColorImageStorage,
    uid.CTImageStorage,
    uid.XRayRadiofluoroscopicImageStorage,
    uid.UID("1.3.12.2.1107.5.9.1"),  # Siemens CSA non-image
    uid.UID("1.3.46.670589.11.0.0.12.2"),  # Philips series data
    uid.UID("1.3.46.670589.11.0.0.12.4"),  # Philips exam card
)


class Incomplete(Exception):
    """The archive answered, but not all of the study came."""


def retrieve(archive: Archive, study_uid: str, listener: Listener, intake: Intake) -> None:
    """Returns once the whole study is stored. Raises `Incomplete` or `Unreachable`.

    C-GET stores through `intake`. C-MOVE asks the archive to send to the running receiver.
    """
    identifier = Dataset()
    identifier.QueryRetrieveLevel, identifier.StudyInstanceUID = "STUDY", study_uid
    title, remote = listener.ae_title, archive.address
    if archive.method == "move":
        with associate(archive, [_service(_MOVE)], ae_title=title) as association:
            responses = association.send_c_move(identifier, title, _MOVE, priority=_LOW_PRIORITY)
            final = _final(responses)
    else:
        roles = [
            build_role(sop_class, scp_role=True) for sop_class in (*INPUT_CLASSES, *_COMPANIONS)
        ]
        inlet = Inlet(intake, listener.limits, Transfer(remote.ae_title, remote.host, "c-get"))
        contexts = [_service(_GET), *_storage_contexts()]
        with associate(archive, contexts, ae_title=title, roles=roles, inlet=inlet) as association:
            if not any(c.abstract_syntax == _GET for c in association.accepted_contexts):
                raise Unreachable(f'{remote} does not offer C-GET; set its method to "move".')
            final = _final(association.send_c_get(identifier, _GET, priority=_LOW_PRIORITY))
    _check(final, title)


def _service(sop_class: str) -> PresentationContext:
    return build_context(sop_class, list(UNCOMPRESSED))


def _storage_contexts() -> list[PresentationContext]:
    """A context for each syntax of an input, so that it can come as it is stored. 128 at most."""
    inputs = [build_context(c, syntax) for c in INPUT_CLASSES for syntax in LOSSLESS + LOSSY]
    return inputs + [build_context(sop_class, list(LOSSLESS)) for sop_class in _COMPANIONS]


def _final(responses: Iterable[tuple[Dataset, Dataset | None]]) -> Dataset:
    return [status for status, _ in responses][-1]


def _check(final: Dataset, title: str) -> None:
    status = final.get("Status")
    if status is None:
        raise Incomplete("The archive broke off the transfer, or did not answer in time.")
    if status == _UNKNOWN_DESTINATION:
        raise Unreachable(f"The archive does not know {title} as a C-MOVE destination.")
    failed = final.get("NumberOfFailedSuboperations")
    stored = final.get("NumberOfCompletedSuboperations")  # none where the archive does not count
    warned = final.get("NumberOfWarningSuboperations")
    if failed:
        raise Incomplete(
            f"The archive could not send {failed} of its objects (status {status:04X})."
        )
    if status != 0x0000 and not (status == 0xB000 and failed == 0):
        raise Incomplete(f"The archive could not send it (status {status:04X}).")
    if stored == 0 and not warned:
        raise Incomplete("The archive sent no object of it.")
