"""What can go wrong on the network, in sentences that hold no patient's identity."""

import ssl


class CannotListen(Exception):
    """The receiver could not start."""


class Unreachable(Exception):
    """The other side did not answer, or would not talk to us."""


def explain(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
    if isinstance(error, ssl.SSLError):
        reason = getattr(error, "reason", None) or "unreadable certificate or key"
        return f"TLS failed ({reason.lower().replace('_', ' ')})"
    if isinstance(error, TimeoutError):
        return "no answer in time"
    return (error.strerror or "the connection was closed").lower()
