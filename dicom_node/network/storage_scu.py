"""Sends objects by C-STORE, and C-ECHO."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import BytesIO

from pydicom import Dataset, dcmread
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext, build_context

from dicom_node.network.calling import NothingAccepted, associate
from dicom_node.network.contexts import UNCOMPRESSED
from dicom_node.network.errors import Unreachable
from dicom_node.network.outcome import Outcome, of_status
from dicom_node.network.settings import Destination

_VERIFICATION = "1.2.840.10008.1.1"
_LOST = Outcome("retry", "The destination broke off the association, or did not answer in time.")
_MOST_LOSSES = 2  # associations in a row that end with nothing answered


def store(destination: Destination, files: Sequence[bytes], ae_title: str) -> list[Outcome]:
    """One association for all. An object that breaks it does not hold back those behind it."""
    datasets = [dcmread(BytesIO(content)) for content in files]
    outcomes: list[Outcome] = []
    while rest := datasets[len(outcomes) :]:
        if outcomes[-_MOST_LOSSES:] == [_LOST] * _MOST_LOSSES:
            return outcomes + [replace(_LOST, attempted=False)] * len(rest)
        try:
            with associate(destination, _contexts(rest), ae_title=ae_title) as association:
                outcomes += _store_each(association, rest)
        except NothingAccepted:
            outcomes += map(_not_accepted, rest)
        except Unreachable as error:
            outcomes += [Outcome("retry", str(error), attempted=False)] * len(rest)
    return outcomes


def echo(destination: Destination, ae_title: str) -> None:
    with associate(destination, [build_context(_VERIFICATION)], ae_title=ae_title) as association:
        if not association.is_established or association.send_c_echo().get("Status") != 0x0000:
            raise Unreachable(f"{destination.address} did not answer C-ECHO with success.")


def _contexts(datasets: Sequence[Dataset]) -> list[PresentationContext]:
    """A context for each syntax, so that an object's own is used wherever it is accepted."""
    pairs = dict.fromkeys(
        (dataset.SOPClassUID, syntax)
        for dataset in datasets
        for syntax in (dataset.file_meta.TransferSyntaxUID, *UNCOMPRESSED)
    )
    return [build_context(sop_class, syntax) for sop_class, syntax in pairs]


def _store_each(association: Association, datasets: Sequence[Dataset]) -> Iterator[Outcome]:
    accepted = {(c.abstract_syntax, c.transfer_syntax[0]) for c in association.accepted_contexts}
    for number, dataset in enumerate(datasets):
        own = dataset.file_meta.TransferSyntaxUID
        if (dataset.SOPClassUID, own) not in accepted:
            if not any((dataset.SOPClassUID, syntax) in accepted for syntax in UNCOMPRESSED):
                yield _not_accepted(dataset)
                continue
            if own.is_compressed:
                dataset.decompress(generate_instance_uid=False)
        try:
            status = association.send_c_store(dataset, msg_id=number % 0xFFFF + 1).get("Status")
        except RuntimeError:  # the association has ended
            status = None
        if status is None:
            yield _LOST
            return
        yield of_status(status)


def _not_accepted(dataset: Dataset) -> Outcome:
    detail = f"The destination does not accept {dataset.SOPClassUID.name}."
    return Outcome("refused", detail, attempted=False)
