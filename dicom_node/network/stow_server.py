"""Answers STOW-RS (PS3.18 10.5), behind the same door as C-STORE. One request a connection."""

import json
import logging
import re
import socket
from base64 import b64decode
from contextlib import closing, suppress
from hmac import compare_digest
from http import HTTPStatus

import h11
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from dicom_node.network.door import Busy, Door
from dicom_node.network.intake import Transfer
from dicom_node.network.settings import Peer
from dicom_node.network.stow_parts import Parts

log = logging.getLogger(__name__)
_PATH = re.compile(rb"(/dicom-web)?/studies(/[0-9.]+)?/?")
_CHUNK_BYTES, _LINGER_BYTES, _LINGER_SECONDS = 2**18, 2**26, 2
_EXTRA_HEADERS = {
    401: [("WWW-Authenticate", 'Basic realm="spinenode"')],
    405: [("Allow", "POST")],
    503: [("Retry-After", "30")],
}


class _Refusal(Exception):
    def __init__(self, status: int, sentence: str) -> None:
        super().__init__(sentence)
        self.status = status


def serve_request(door: Door, connection: socket.socket, address: str) -> None:
    with closing(_Exchange(connection)) as exchange:
        try:
            request = exchange.next_event()
            if isinstance(request, h11.Request):
                transfer = Transfer(_sender(door, request, address), address, "stow-rs")
                parts = _store(door, transfer, exchange, _boundary(request))
                exchange.respond(
                    parts.status, "application/dicom+json", json.dumps(parts.response())
                )
        except _Refusal as refusal:
            log.warning("Refused a STOW-RS request from %s. %s", address, refusal)
            exchange.respond(refusal.status, "text/plain", f"{refusal}\n")


def _sender(door: Door, request: h11.Request, address: str) -> str:
    """The sender's AE title, which is the user name of Basic authentication."""
    headers = dict(request.headers)
    if not door.peers(address):
        raise _Refusal(403, "This address is not that of a listed sender.")
    if b"origin" in headers:  # or any page open in a browser on a listed machine could store
        raise _Refusal(403, "Web pages may not store here.")
    title = password = b""
    scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            title, _, password = b64decode(credentials).partition(b":")
    name = title.decode("latin-1") if re.fullmatch(rb"[ -~]{1,16}", title) else "STOW-RS"
    if not any(_knows_password(peer, password) for peer in door.peers(address, name)):
        raise _Refusal(401, "Give a listed sender's AE title as the user name, and its password.")
    return name


def _knows_password(peer: Peer, password: bytes) -> bool:
    return not peer.password or compare_digest(peer.password.get_secret_value().encode(), password)


def _boundary(request: h11.Request) -> bytes:
    if not _PATH.fullmatch(request.target.partition(b"?")[0]):
        raise _Refusal(404, "Send objects to /dicom-web/studies.")
    if request.method != b"POST":
        raise _Refusal(405, "This service only stores.")
    media_type, given = parse_options_header(dict(request.headers).get(b"content-type"))
    options = {name.lower(): value for name, value in given.items()}
    if (
        media_type != b"multipart/related"
        or options.get(b"type", b"application/dicom").lower() != b"application/dicom"
        or not options.get(b"boundary")
    ):
        raise _Refusal(415, 'Send multipart/related; type="application/dicom", with a boundary.')
    return options[b"boundary"]


def _store(door: Door, transfer: Transfer, exchange: "_Exchange", boundary: bytes) -> Parts:
    try:
        with door.admit(transfer) as inlet:
            parts = Parts(inlet, boundary)
            try:
                while isinstance(event := exchange.next_event(), h11.Data):
                    parts.write(bytes(event.data))
            finally:
                parts.discard()
    except Busy:
        raise _Refusal(503, "Too many transfers are open; try again later.") from None
    except FormParserError:
        raise _Refusal(400, "The multipart body is malformed.") from None
    if not parts.ended:
        raise _Refusal(400, "The multipart body is cut short.")
    return parts


class _Exchange:
    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._http = connection, h11.Connection(h11.SERVER)
        self._to_head = False

    def next_event(self) -> object:
        if self._http.they_are_waiting_for_100_continue:
            self._send(h11.InformationalResponse(status_code=100, headers=[], reason="Continue"))
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                self._http.receive_data(self._connection.recv(_CHUNK_BYTES))
        except h11.RemoteProtocolError as error:
            raise _Refusal(
                error.error_status_hint, "The request is malformed or cut short."
            ) from None
        self._to_head |= isinstance(event, h11.Request) and event.method == b"HEAD"
        return event

    def respond(self, status: int, media_type: str, text: str) -> None:
        body = text.encode()
        headers = [
            ("Content-Type", media_type),
            ("Content-Length", str(len(body))),
            ("Connection", "close"),
            *_EXTRA_HEADERS.get(status, []),
        ]
        response = h11.Response(
            status_code=status, headers=headers, reason=HTTPStatus(status).phrase
        )
        self._send(response, h11.Data(b"" if self._to_head else body), h11.EndOfMessage())

    def close(self) -> None:
        """Closing while a body still comes would reset the connection and lose our answer."""
        if self._http.their_state is h11.SEND_BODY:
            with suppress(OSError):
                self._connection.settimeout(_LINGER_SECONDS)
                left = _LINGER_BYTES
                while left > 0 and (chunk := self._connection.recv(_CHUNK_BYTES)):
                    left -= max(len(chunk), 2**12)  # so that a trickle ends too

    def _send(self, *events: h11.Event) -> None:
        self._connection.sendall(b"".join(self._http.send(event) or b"" for event in events))
