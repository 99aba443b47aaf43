"""TLS for both directions: 1.2 or later with Python's ciphers, as BCP 195 asks (PS3.15 B.12)."""

import ssl

from dicom_node.network.settings import Tls


def server_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if tls.ca:
        context.load_verify_locations(tls.ca)
        context.verify_mode = ssl.CERT_REQUIRED
    return _with_certificate(context, tls)


def client_context(tls: Tls) -> ssl.SSLContext:
    """Checks the other side's certificate, and that it is for the host that we called."""
    return _with_certificate(ssl.create_default_context(cafile=tls.ca), tls)


def _with_certificate(context: ssl.SSLContext, tls: Tls) -> ssl.SSLContext:
    if tls.certificate:
        # Without a password, OpenSSL would wait at a prompt when the key is encrypted.
        context.load_cert_chain(tls.certificate, tls.key, password="")
    return context
