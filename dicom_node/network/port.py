"""A listening socket with a thread for each connection."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from socketserver import ThreadingTCPServer
from typing import Any

from dicom_node.network.door import Door
from dicom_node.network.errors import explain

log = logging.getLogger(__name__)


class Port(ThreadingTCPServer):
    """A listening socket behind the door. `serve` is given each connection, on its own thread."""

    allow_reuse_address = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, door: Door, port: int, serve: Callable[[socket.socket, str], None]) -> None:
        self._door, self._serve = door, serve
        self._open: set[socket.socket] = set()
        self._closing = False
        host = door.listener.host
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), None)  # type: ignore[arg-type]
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        address = client_address[0].removeprefix("::ffff:")  # IPv4, seen by an IPv6 socket
        connections = self._door.connections(address)
        if not connections.acquire(blocking=False):
            log.warning("Closed a connection from %s: too many are open.", address)
            return
        try:
            with self._tracked(request), self._secured(request) as connection:
                self._serve(connection, address)
        except OSError as error:
            log.warning("The connection from %s failed: %s.", address, explain(error))
        finally:
            connections.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.exception("The connection from %s failed.", client_address[0])

    def stop(self) -> None:
        """An object that has arrived whole is still stored and answered."""
        self.shutdown()
        self._closing = True
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RD)
        self.server_close()

    @contextmanager
    def _tracked(self, request: socket.socket) -> Iterator[None]:
        with request.dup() as handle:  # TLS takes over the original
            self._open.add(handle)
            try:
                if self._closing:
                    handle.shutdown(socket.SHUT_RD)
                yield
            finally:
                self._open.discard(handle)

    def _secured(self, request: socket.socket) -> socket.socket:
        request.settimeout(self._door.listener.limits.idle_seconds)
        return self._door.tls.wrap_socket(request, server_side=True) if self._door.tls else request
