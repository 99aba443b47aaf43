"""Who may send, and how many at once. DIMSE and STOW-RS share one door."""

import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from dicom_node.network.intake import Intake, Transfer
from dicom_node.network.settings import ANY_TITLE, Listener, Peer
from dicom_node.network.spool import Inlet
from dicom_node.network.tls import server_context

log = logging.getLogger(__name__)
_THIS_MACHINE = tuple(Peer(ae_title=ANY_TITLE, host=host) for host in ("127.0.0.0/8", "::1"))
_WAITING, _STRANGERS = 64, 8  # connections beyond the limit that still get a proper refusal
_LOOKUP_SECONDS = 60


class Busy(Exception):
    """Every place is taken."""


class Door:
    def __init__(self, listener: Listener, intake: Intake) -> None:
        self.listener, self._intake = listener, intake
        self.tls = server_context(listener.tls) if listener.tls else None
        self._places = threading.Semaphore(listener.limits.associations)
        # Strangers are counted apart, so that they cannot keep a listed sender out.
        self._connections = {
            True: threading.Semaphore(listener.limits.associations + _WAITING),
            False: threading.Semaphore(_STRANGERS),
        }

    def peers(self, address: str, ae_title: str | None = None) -> list[Peer]:
        """The listed senders at this address; with a title, those that may use it."""
        period = int(time.monotonic() / _LOOKUP_SECONDS)
        return [
            peer
            for peer in self.listener.senders or _THIS_MACHINE
            if ae_title is None or peer.ae_title in (ae_title, ANY_TITLE)
            if any(ip_address(address) in network for network in _networks(peer.host, period))
        ]

    def connections(self, address: str) -> threading.Semaphore:
        return self._connections[bool(self.peers(address))]

    @contextmanager
    def admit(self, transfer: Transfer) -> Iterator[Inlet]:
        """Hold a place for a listed sender, or raise `Busy`."""
        if not self._places.acquire(blocking=False):
            log.warning(
                "Told %s at %s to try later: too many associations are open.",
                transfer.ae_title,
                transfer.address,
            )
            raise Busy
        try:
            yield Inlet(self._intake, self.listener.limits, transfer)
        finally:
            self._places.release()


@lru_cache(maxsize=256)
def _networks(host: str, _period: int) -> list[IPv4Network | IPv6Network]:
    with suppress(ValueError):
        return [ip_network(host)]
    try:
        return [ip_network(entry[4][0]) for entry in socket.getaddrinfo(host, None)]
    except (OSError, UnicodeError):
        log.warning("The sender %s has no address in the DNS.", host)
        return []
