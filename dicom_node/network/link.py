"""The one module that reaches into pynetdicom; test_link.py fails when what it uses changes.

pynetdicom still negotiates, releases and aborts, runs the state machine and handles every message
but one. A `Link` changes two things in an association:

- Its two threads sleep until there is work, where pynetdicom polls every millisecond.
- A C-STORE request is answered by the thread that reads the socket, and its data set goes from one
  buffer to the disk, where pynetdicom reads 4,096 bytes at a time and keeps the whole in memory.

Importing this module also caches pynetdicom's checks of UIDs, and removes its log handlers.
"""

import select
import socket
import ssl
import struct
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pynetdicom import AE, _config, evt, pdu_items, presentation
from pynetdicom.association import Association
from pynetdicom.pdu_primitives import P_DATA
from pynetdicom.transport import T_CONNECT, AddressInformation, AssociationSocket

from dicom_node.network.elements import Malformed, StoreRequest, file_meta, store_request
from dicom_node.network.spool import Inlet, SpooledObject

_config.LOG_HANDLER_LEVEL = "none"  # or it formats every message for a log that is switched off

# A request proposes a few dozen UIDs, and each is parsed and checked again hundreds of times.
for _module in (pdu_items, presentation):
    for _name in ("set_uid", "validate_uid"):
        setattr(_module, _name, lru_cache(512, typed=True)(getattr(_module, _name)))

PDU_BYTES = 2**20  # what we offer to receive; also the limit on anything held in memory
_COMMAND_BYTES = 2**14
_TICK_SECONDS = 0.25  # how soon a sleeping thread notices a timer
_PDU, _PDV = struct.Struct(">BxL"), struct.Struct(">LBB")  # PS3.8 tables 9-22 and 9-23
_P_DATA_TF, _COMMAND, _LAST = 0x04, 0b01, 0b10  # PS3.8 E.2
_CONNECTED, _CLOSED, _INVALID = "Evt2", "Evt17", "Evt19"  # PS3.8 table 9-10
_IDLE, _CONNECTING, _ESTABLISHED, _CLOSING = "Sta1", "Sta4", "Sta6", "Sta13"


class Link:
    """Attach before the association starts, and set `inlet` before any C-STORE may come."""

    def __init__(self, association: Association, connection: socket.socket) -> None:
        self.association = association
        self.inlet: Inlet | None = None
        self._dul, self._connection = association.dul, connection
        self._buffer, self._unread = memoryview(bytearray(2**18)), memoryview(b"")
        self._command, self._held = b"", 0
        self._store: tuple[StoreRequest, SpooledObject] | None = None
        self._bell, self._clapper = socket.socketpair()
        self._clapper.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        dul: Any = self._dul
        self._queue_primitive = dul.send_pdu
        dul.send_pdu, dul._is_transport_event, dul._run_loop_delay = self._send_pdu, self._await, 0
        dul.daemon = True
        association._reactor_checkpoint = checkpoint = _Checkpoint(association)
        association.bind(evt.EVT_FSM_TRANSITION, self._on_transition)
        self._stirred = checkpoint.stirred

    def close(self) -> None:
        """End the association's threads, and drop an object that has half arrived."""
        self._dul.kill_dul()
        with suppress(OSError):
            socket.socket.shutdown(self._connection, socket.SHUT_RDWR)
        self._clapper.close()
        if self._dul.is_alive():
            self._dul.join()
        self.association.kill()
        self._end_store()
        self._bell.close()
        self._connection.close()

    def _on_transition(self, event: Any) -> None:
        if event.next_state == _IDLE:  # or whoever awaits the peer would sit out a timeout
            self._dul.to_user_queue.put(None)  # type: ignore[arg-type]
        self._stirred.set()

    def _send_pdu(self, primitive: Any) -> None:
        self._queue_primitive(primitive)
        with suppress(OSError):  # it is ringing already, or the link is closed
            self._clapper.send(b"\0")

    def _await(self) -> bool:
        """Sleep until the peer or our own side has something to say. True if the peer had."""
        state = self._dul.state_machine.current_state
        if not self._dul.event_queue.empty():
            return False
        if state == _CLOSING and self._dul.socket:
            self._dul.socket.close()
            return False
        listening = state not in (_IDLE, _CONNECTING)
        if not self._readable(listening):
            return False
        try:
            self._read_pdu(state)
            # Stay for the rest of a data set, unless the state machine has something to do.
            while self._store and not (
                self._dul.event_queue.qsize() or self._dul.to_provider_queue.qsize()
            ):
                self._read_pdu(state)
        except (OSError, EOFError):
            self._dul.event_queue.put(_CLOSED)
        except Malformed:
            self._dul.event_queue.put(_INVALID)
        return True

    def _readable(self, listening: bool) -> bool:
        connection = self._connection
        decrypted = isinstance(connection, ssl.SSLSocket) and connection.pending()
        if listening and (self._unread or decrypted or connection.fileno() < 0):
            return True
        poll = select.poll()
        poll.register(self._bell, select.POLLIN)
        if listening:
            poll.register(connection, select.POLLIN)
        ready = dict(poll.poll(1000 * _TICK_SECONDS if listening else 1))
        if self._bell.fileno() in ready:
            self._bell.recv(4096)
            return False
        return bool(ready)

    def _chunks(self, count: int) -> Iterator[memoryview]:
        while count:
            if not self._unread:
                self._unread = self._buffer[: self._connection.recv_into(self._buffer)]
                if not self._unread:
                    raise EOFError
                self._dul._idle_timer.restart()
                self._acknowledge_at_once()
            chunk, self._unread = self._unread[:count], self._unread[count:]
            count -= len(chunk)
            yield chunk

    def _acknowledge_at_once(self) -> None:
        """A peer that leaves Nagle's algorithm on waits for each ACK. Linux soon forgets this."""
        if hasattr(socket, "TCP_QUICKACK"):
            self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _read(self, count: int, limit: int = PDU_BYTES) -> bytes:
        if count > limit:
            raise Malformed("a message is too long")
        return b"".join([bytes(chunk) for chunk in self._chunks(count)])

    def _read_pdu(self, state: str) -> None:
        header = self._read(_PDU.size)
        kind, length = _PDU.unpack(header)
        if kind == _P_DATA_TF and state == _ESTABLISHED:
            while length:
                size, context_id, control = _PDV.unpack(self._read(_PDV.size))
                if not 2 <= size <= length - 4:
                    raise Malformed("a fragment does not fit its PDU")
                length -= size + 4
                self._read_fragment(context_id, control, size - 2)
            return
        if not 0x01 <= kind <= 0x07:
            raise Malformed("this is not DICOM")
        encoded = bytearray(header + self._read(length))
        try:
            pdu, event = self._dul._decode_pdu(encoded)
        except Exception as error:  # pynetdicom's decoders name no errors
            raise Malformed("a PDU cannot be decoded") from error
        self._dul._recv_pdu.put(pdu)
        self._dul.event_queue.put(event)

    def _read_fragment(self, context_id: int, control: int, size: int) -> None:
        if control & _COMMAND:
            self._command += self._read(size, _COMMAND_BYTES - len(self._command))
            if control & _LAST:
                command, self._command, self._held = self._command, b"", 0
                self._begin(context_id, command)
        elif self._store:
            request, spooled = self._store
            for chunk in self._chunks(size):
                spooled.write(chunk)
            if control & _LAST:
                refusal = spooled.finish()
                self._end_store()
                answer = (refusal.status, str(refusal)) if refusal else (0x0000, "")
                self._respond(context_id, request.response(*answer))
        else:
            self._pass_on(context_id, control, self._read(size, PDU_BYTES - self._held))
            self._held += size

    def _begin(self, context_id: int, command: bytes) -> None:
        context = self.association._accepted_cx.get(context_id)
        if context is None or self._store:
            raise Malformed("a command is out of place")
        if not (request := store_request(command)):
            self._pass_on(context_id, _COMMAND | _LAST, command)
        elif self.inlet:
            claim = request.sop_class, request.sop_uid, context.transfer_syntax[0]
            meta = file_meta(*claim, self.inlet.transfer.ae_title)
            self._store = request, SpooledObject(self.inlet, *claim, meta)
        else:
            raise Malformed("nothing is stored over this association")

    def _end_store(self) -> None:
        if self._store:
            self._store[1].discard()
            self._store = None

    def _respond(self, context_id: int, command: bytes) -> None:
        step = max((self.association.dimse.maximum_pdu_size or PDU_BYTES) - _PDV.size, 2)
        for start in range(0, len(command), step):
            part = command[start : start + step]
            control = _COMMAND | (_LAST if start + step >= len(command) else 0)
            value = _PDV.pack(len(part) + 2, context_id, control) + part
            self._connection.sendall(_PDU.pack(_P_DATA_TF, len(value)) + value)
        self._acknowledge_at_once()

    def _pass_on(self, context_id: int, control: int, fragment: bytes) -> None:
        primitive = P_DATA()
        primitive.presentation_data_value_list.append((context_id, bytes([control]) + fragment))
        try:
            self.association.dimse.receive_primitive(primitive)
        except Exception as error:  # as above
            raise Malformed("a message cannot be decoded") from error
        self._stirred.set()


class _Checkpoint(threading.Event):
    """Where the association's thread stops on each turn of its loop: now until it has work."""

    def __init__(self, association: Association) -> None:
        super().__init__()
        self._association, self.stirred = association, threading.Event()
        self.set()

    def set(self) -> None:
        super().set()
        self.stirred.set()

    def wait(self, timeout: float | None = None) -> bool:
        association, dul = self._association, self._association.dul
        while not (
            # A requestor's messages are responses, which belong to the thread that asked.
            (association.is_acceptor and not association.dimse.msg_queue.empty())
            or not dul.to_user_queue.empty()
            or association._kill
            or dul._kill_thread
            or dul.idle_timer_expired()
        ):
            self.stirred.wait(_TICK_SECONDS)
            self.stirred.clear()
        return super().wait(timeout)


def answer(ae: AE, connection: socket.socket) -> Link:
    """An acceptor for a connection, set up as pynetdicom's server would. Call its `run`."""
    association = Association(ae, "acceptor")
    association.set_socket(AssociationSocket(association, client_socket=connection))
    association.acceptor.ae_title = ae.ae_title
    association.acceptor.maximum_length = PDU_BYTES
    association.acceptor.implementation_version_name = ae.implementation_version_name
    association.acceptor.address_info = AddressInformation.from_tuple(connection.getsockname())
    association.requestor.address_info = AddressInformation.from_tuple(connection.getpeername())
    return Link(association, connection)


class Caller(AE):
    """Requests its association over a connection made beforehand.

    pynetdicom only logs why it could not connect, and we want to tell the administrator.
    """

    def __init__(self, ae_title: str, connection: socket.socket, inlet: Inlet | None) -> None:
        super().__init__(ae_title)
        self._connection, self._inlet = connection, inlet
        self.link: Link | None = None

    def _create_socket(self, assoc: Association, *_: Any) -> AssociationSocket:
        self.link = Link(assoc, self._connection)
        self.link.inlet = self._inlet
        transport = _Connected(assoc, client_socket=self._connection)
        assoc.dul.event_queue.get_nowait()  # it announced itself as an acceptor's connection
        return transport


class _Connected(AssociationSocket):
    def connect(self, primitive: T_CONNECT) -> None:
        primitive.result = _CONNECTED
        self.provider_queue.put(primitive)
