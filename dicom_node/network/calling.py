"""Requests an association."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pynetdicom.association import Association
from pynetdicom.pdu_primitives import A_ASSOCIATE, SCP_SCU_RoleSelectionNegotiation
from pynetdicom.presentation import PresentationContext

from dicom_node.network.errors import Unreachable, explain
from dicom_node.network.link import PDU_BYTES, Caller
from dicom_node.network.settings import Archive, Destination, Remote, Tls
from dicom_node.network.spool import Inlet
from dicom_node.network.tls import client_context


class NothingAccepted(Unreachable):
    """The other side answered, but takes none of the SOP classes that we proposed."""


@contextmanager
def associate(
    peer: Destination | Archive,
    contexts: list[PresentationContext],
    *,
    ae_title: str,
    roles: Sequence[SCP_SCU_RoleSelectionNegotiation] = (),
    inlet: Inlet | None = None,
) -> Iterator[Association]:
    """An established association, released afterwards, or `Unreachable`."""
    remote = peer.address
    assert remote is not None
    connection, peer_address = _connect(remote, peer.tls, peer.timeout_seconds)
    with connection:
        caller = Caller(ae_title, connection, inlet)
        caller.acse_timeout = caller.dimse_timeout = peer.timeout_seconds
        caller.network_timeout = None  # we may pause between requests
        try:
            association = caller.associate(
                peer_address,
                remote.port,
                contexts,
                ae_title=remote.ae_title,
                max_pdu=PDU_BYTES,
                ext_neg=list(roles),
            )
            if not association.is_established:
                raise _why_not(association, remote)
            yield association
            association.release()
        finally:
            if caller.link:
                caller.link.close()


def _connect(remote: Remote, tls: Tls | None, timeout_seconds: float) -> tuple[socket.socket, str]:
    try:
        context = client_context(tls) if tls else None
        connection = socket.create_connection((remote.host, remote.port), timeout_seconds)
        if context:
            connection = context.wrap_socket(connection, server_hostname=remote.host)
        return connection, connection.getpeername()[0]
    except OSError as error:
        raise Unreachable(f"Cannot connect to {remote}: {explain(error)}.") from None


def _why_not(association: Association, remote: Remote) -> Unreachable:
    # pynetdicom leaves the answer unread if the peer has closed the connection by then.
    answer = association.acceptor.primitive or association.dul.receive_pdu()
    if isinstance(answer, A_ASSOCIATE) and answer.result:
        return Unreachable(f"{remote} rejected the association: {answer.reason_str}.")
    if association.rejected_contexts:
        return NothingAccepted(f"{remote} does not offer the service that we asked for.")
    return Unreachable(f"{remote} gave no answer to the association request; check port and TLS.")
