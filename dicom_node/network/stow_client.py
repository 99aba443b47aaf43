"""Sends objects by STOW-RS (PS3.18 10.5), one a request, as the bytes that were stored."""

import json
from base64 import b64encode
from collections.abc import Sequence
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import quote, urlsplit
from uuid import uuid4

from dicom_node.network.errors import Unreachable, explain
from dicom_node.network.outcome import Outcome, of_status
from dicom_node.network.settings import Destination, Tls
from dicom_node.network.tls import client_context

_ANSWER_BYTES = 2**20
# PS3.18 table 10.5.3-1. Other statuses, such as a wrong password's, pass once someone acts.
_REFUSING = (400, 409, 413, 415)
_FAILED, _FAILURE_REASON = "00081198", "00081197"
_STORED, _WARNING_REASON = "00081199", "00081196"


def store(destination: Destination, files: Sequence[bytes]) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for content in files:
        boundary = uuid4().hex
        opening = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n"
        body = opening.encode() + content + f"\r\n--{boundary}--\r\n".encode()
        media_type = f'multipart/related; type="application/dicom"; boundary={boundary}'
        try:
            outcomes.append(_outcome(*_request(destination, "POST", body, media_type)))
        except _BrokeOff as error:
            outcomes.append(Outcome("retry", str(error)))
            if outcomes[-2:] == outcomes[-1:] * 2:  # so it is not this object's fault
                return _give_up(outcomes, len(files), error)
        except Unreachable as error:
            return _give_up(outcomes, len(files), error)
    return outcomes


def echo(destination: Destination) -> None:
    """DICOMweb has no echo, so search for a study that does not exist."""
    status, _ = _request(destination, "GET", query="?StudyInstanceUID=2.25.0")
    if status not in (200, 204, 405, 501):  # the last two from a service that only stores
        raise Unreachable(f"{destination.url} answered {_name(status)}.")


class _BrokeOff(Unreachable):
    """Connected, so the trouble may be with this object alone."""


def _give_up(outcomes: list[Outcome], count: int, error: Unreachable) -> list[Outcome]:
    return outcomes + [Outcome("retry", str(error), attempted=False)] * (count - len(outcomes))


def _request(
    destination: Destination,
    method: str,
    body: bytes | None = None,
    media_type: str | None = None,
    query: str = "",
) -> tuple[int, bytes]:
    """Follows no redirect and uses no proxy: results go to the named host and nowhere else."""
    url = urlsplit(destination.url or "")
    path = quote(url.path.rstrip("/").removesuffix("/studies"), safe="/%:@") + "/studies" + query
    headers = {"Accept": "application/dicom+json"} | _authorization(destination)
    if media_type:
        headers["Content-Type"] = media_type
    try:
        connection = _connect(destination)
    except OSError as error:
        raise Unreachable(f"Cannot connect to {destination.url}: {explain(error)}.") from None
    with closing(connection):
        try:
            with suppress(BrokenPipeError, ConnectionResetError):  # it may have answered early
                connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read(_ANSWER_BYTES)
        except (OSError, HTTPException) as error:
            reason = explain(error) if isinstance(error, OSError) else "its answer is not HTTP"
            raise _BrokeOff(f"The request to {destination.url} failed: {reason}.") from None


def _connect(destination: Destination) -> HTTPConnection:
    url, timeout = urlsplit(destination.url or ""), destination.timeout_seconds
    connection = (
        HTTPSConnection(
            url.netloc, timeout=timeout, context=client_context(destination.tls or Tls())
        )
        if url.scheme == "https"
        else HTTPConnection(url.netloc, timeout=timeout)
    )
    connection.connect()
    return connection


def _authorization(destination: Destination) -> dict[str, str]:
    if destination.token:
        return {"Authorization": f"Bearer {destination.token.get_secret_value()}"}
    if destination.password:
        pair = f"{destination.username}:{destination.password.get_secret_value()}"
        return {"Authorization": f"Basic {b64encode(pair.encode()).decode()}"}
    return {}


def _outcome(status: int, answer: bytes) -> Outcome:
    if failure := _reason(answer, _FAILED, _FAILURE_REASON):
        return of_status(failure)
    warning = _reason(answer, _STORED, _WARNING_REASON)
    if answer.lstrip().lower().startswith((b"<!doctype html", b"<html")) and status == 200:
        return Outcome("retry", "The destination answered with a web page; check its url.")
    if status == 200 or (status == 202 and _STORED.encode() in answer):  # 202 may be a failure
        return of_status(warning)
    detail = f"The destination answered {_name(status)}."
    return Outcome("refused" if status in _REFUSING else "retry", detail)


def _reason(answer: bytes, sequence: str, element: str) -> int:
    """A status in the Store Instances Response (PS3.18 annex I), or 0."""
    try:
        return int(json.loads(answer)[sequence]["Value"][0][element]["Value"][0])
    except (ValueError, LookupError, TypeError):
        return 0


def _name(status: int) -> str:
    with suppress(ValueError):
        return f"HTTP {status} ({HTTPStatus(status).phrase})"
    return f"HTTP {status}"
