"""The receiver: C-ECHO and C-STORE on one port, and STOW-RS on another if asked for."""

from functools import partial
from typing import Self

from dicom_node.network.door import Door
from dicom_node.network.errors import CannotListen, explain
from dicom_node.network.intake import Intake
from dicom_node.network.port import Port
from dicom_node.network.settings import Listener
from dicom_node.network.storage_scp import serve_association
from dicom_node.network.stow_server import serve_request

__all__ = ["CannotListen", "Receiver"]


class Receiver:
    """Listens on background threads: `with Receiver(listener, intake): stopping.wait()`."""

    def __init__(self, listener: Listener, intake: Intake) -> None:
        self._listener, self._intake = listener, intake
        self._ports: list[Port] = []

    def start(self) -> None:
        listener = self._listener
        try:
            door = Door(listener, self._intake)
        except OSError as error:
            raise CannotListen(f"Cannot use the receiver's TLS files: {explain(error)}.") from None
        services = [(listener.port, serve_association)]
        if listener.stow_port:
            services.append((listener.stow_port, serve_request))
        for number, serve in services:
            try:
                self._ports.append(Port(door, number, partial(serve, door)))
            except OSError as error:
                self.stop()
                where = f"{listener.host}:{number}"
                raise CannotListen(f"Cannot listen on {where}: {explain(error)}.") from None

    def stop(self) -> None:
        """Returns once every transfer has been closed."""
        while self._ports:
            self._ports.pop().stop()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
