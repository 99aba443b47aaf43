"""Sends objects to a destination, by the protocol that it speaks."""

from collections.abc import Sequence
from pathlib import Path

from dicom_node.network import storage_scu, stow_client
from dicom_node.network.errors import Unreachable
from dicom_node.network.outcome import Outcome
from dicom_node.network.settings import OUR_TITLE, Destination

__all__ = ["Outcome", "Unreachable", "echo", "send"]


def send(
    destination: Destination, files: Sequence[Path | bytes], *, ae_title: str = OUR_TITLE
) -> list[Outcome]:
    """An outcome for each Part 10 file, in order. Trouble on the network is an outcome too."""
    contents = [file if isinstance(file, bytes) else file.read_bytes() for file in files]
    if destination.url:
        return stow_client.store(destination, contents)
    return storage_scu.store(destination, contents, ae_title)


def echo(destination: Destination, *, ae_title: str = OUR_TITLE) -> None:
    """Raises `Unreachable` unless the destination answers."""
    if destination.url:
        stow_client.echo(destination)
    else:
        storage_scu.echo(destination, ae_title)
