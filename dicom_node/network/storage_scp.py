"""Answers associations: C-ECHO and C-STORE."""

import logging
import socket
from contextlib import ExitStack

from pynetdicom import AE, evt

from dicom_node.network.contexts import acceptable
from dicom_node.network.door import Busy, Door
from dicom_node.network.intake import Transfer
from dicom_node.network.link import Link, answer

log = logging.getLogger(__name__)
# Result, source and reason, PS3.8 table 9-21.
_UNKNOWN_CALLER, _TRY_LATER = (1, 1, 3), (2, 3, 2)


def serve_association(door: Door, connection: socket.socket, address: str) -> None:
    ae = AE(door.listener.ae_title)
    ae.acse_timeout = ae.network_timeout = door.listener.limits.idle_seconds
    with ExitStack() as place:
        link = answer(ae, connection)
        association = link.association
        association.bind(evt.EVT_REQUESTED, _decide, [door, link, address, place])
        try:
            association.run()
        finally:
            link.close()


def _decide(event: evt.Event, door: Door, link: Link, address: str, place: ExitStack) -> None:
    association = event.assoc
    request = association.requestor.primitive
    assert request is not None
    rejection = _TRY_LATER
    try:
        # A sender that has a password cannot give it here.
        if all(peer.password for peer in door.peers(address, request.calling_ae_title)):
            log.warning(
                "Rejected %s at %s: it is not a listed sender.", request.calling_ae_title, address
            )
            rejection = _UNKNOWN_CALLER
        else:
            proposed = request.presentation_context_definition_list
            association.acceptor.supported_contexts = acceptable(proposed)
            link.inlet = place.enter_context(
                door.admit(Transfer(request.calling_ae_title, address))
            )
    except Busy:
        pass
    finally:
        # pynetdicom swallows a handler's errors and goes on to accept, so fail closed.
        if link.inlet is None:
            association.acse.send_reject(*rejection)
            association.kill()
