"""Sends objects by C-STORE, and C-ECHO."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import BytesIO

from pydicom import Dataset, dcmread
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext, build_context

from dicom_node.images.header import Unreadable, parsing, with_syntax
from dicom_node.network.calling import NothingAccepted, associate
from dicom_node.network.contexts import UNCOMPRESSED
from dicom_node.network.errors import Unreachable
from dicom_node.network.outcome import Outcome, of_status
from dicom_node.network.settings import Destination

_VERIFICATION = "1.2.840.10008.1.1"
_LOST = Outcome("retry", "The destination broke off the association, or did not answer in time.")
_DAMAGED = Outcome("refused", "The file is not a whole DICOM file.", attempted=False)
_MOST_CONTEXTS = 128  # PS3.8 9.3.2.2
_MOST_LOSSES = 2  # associations in a row that end with nothing answered


def store(destination: Destination, files: Sequence[bytes], ae_title: str) -> list[Outcome]:
    """One association for all. An object that breaks it does not hold back those behind it."""
    parsed = [_parse(content) for content in files]
    outcomes = iter(_store_all(destination, [d for d in parsed if d is not None], ae_title))
    return [_DAMAGED if dataset is None else next(outcomes) for dataset in parsed]


def _parse(content: bytes) -> Dataset | None:
    try:
        with parsing():
            dataset = with_syntax(dcmread(BytesIO(content), force=True))
            _contexts([dataset])  # it must name a class and a transfer syntax
    except Unreadable:
        return None
    return dataset


def _store_all(destination: Destination, datasets: list[Dataset], ae_title: str) -> list[Outcome]:
    outcomes: list[Outcome] = []
    while rest := datasets[len(outcomes) :]:
        if outcomes[-_MOST_LOSSES:] == [_LOST] * _MOST_LOSSES:
            return outcomes + [replace(_LOST, attempted=False)] * len(rest)
        batch = rest if len(_contexts(rest)) <= _MOST_CONTEXTS else rest[: _MOST_CONTEXTS // 2]
        try:
            with associate(destination, _contexts(batch), ae_title=ae_title) as association:
                outcomes += _store_each(association, batch)
        except NothingAccepted:
            outcomes += map(_not_accepted, batch)
        except Unreachable as error:
            outcomes += [Outcome("retry", str(error), attempted=False)] * len(rest)
    return outcomes


def echo(destination: Destination, ae_title: str) -> None:
    with associate(destination, [build_context(_VERIFICATION)], ae_title=ae_title) as association:
        if not association.is_established or association.send_c_echo().get("Status") != 0x0000:
            raise Unreachable(f"{destination.address} did not answer C-ECHO with success.")


def _offers(dataset: Dataset) -> list[tuple[str, str]]:
    """A context for each syntax, so that an object's own is used wherever it is accepted."""
    own = dataset.file_meta.TransferSyntaxUID
    return [(dataset.SOPClassUID, s) for s in (UNCOMPRESSED if own in UNCOMPRESSED else [own])]


def _contexts(datasets: Sequence[Dataset]) -> list[PresentationContext]:
    offers = dict.fromkeys(offer for dataset in datasets for offer in _offers(dataset))
    return [build_context(sop_class, syntax) for sop_class, syntax in offers]


def _store_each(association: Association, datasets: Sequence[Dataset]) -> Iterator[Outcome]:
    accepted = {(c.abstract_syntax, c.transfer_syntax[0]) for c in association.accepted_contexts}
    for number, dataset in enumerate(datasets):
        if accepted.isdisjoint(_offers(dataset)):
            yield _not_accepted(dataset)
            continue
        try:
            status = association.send_c_store(dataset, msg_id=number % 0xFFFF + 1).get("Status")
        except RuntimeError:  # the association has ended
            status = None
        except (AttributeError, ValueError):  # it cannot be encoded, so nothing has left
            yield _DAMAGED
            continue
        if status is None:
            yield _LOST
            return
        yield of_status(status)


def _not_accepted(dataset: Dataset) -> Outcome:
    detail = f"The destination does not accept {dataset.SOPClassUID.name}."
    return Outcome("refused", detail, attempted=False)
