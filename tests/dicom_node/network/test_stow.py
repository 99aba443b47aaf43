import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from pydicom import Dataset, uid

from dicom_node.network.intake import OutOfResources
from dicom_node.network.sender import Outcome, Unreachable, echo, send
from dicom_node.network.settings import Destination
from tests.support.dcmtk import dcmtk
from tests.support.environment import wait_until
from tests.support.orthanc import running_orthanc
from tests.support.wire import RawSender, data_set, encoded, image, receiving

MULTIPART = 'multipart/related; type="application/dicom"; boundary="a=b"'


@pytest.fixture
def shelf(tmp_path):
    with receiving(tmp_path) as shelf:
        yield shelf


def body(*files):
    parts = (b"--a=b\r\nContent-Type: application/dicom\r\n\r\n" + file + b"\r\n" for file in files)
    return b"".join(parts) + b"--a=b--"


def post(shelf, content, *, source="127.0.0.1", path="/studies", auth=None, **headers):
    transport = httpx.HTTPTransport(local_address=source)
    with httpx.Client(transport=transport, timeout=120, auth=auth, trust_env=False) as client:
        headers = {"content-type": MULTIPART} | {k.replace("_", "-"): v for k, v in headers.items()}
        return client.post(shelf.url + path, content=content, headers=headers)


@contextmanager
def answering(status, answer=b"", headers=()):
    """A web server's URL, and the headers of the requests that it got."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(self.headers)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(answer)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


@pytest.mark.parametrize("chunked", [True, False])
def test_orthanc_stores_by_stow_rs_as_a_listed_sender(tmp_path, orthanc, chunked):
    ids = [orthanc.upload(image(side))["ID"] for side in (8, 700)]
    sender = {"ae_title": "PACS", "host": "127.0.0.1", "password": "open sesame"}
    with receiving(tmp_path, senders=[sender]) as shelf:
        server = {"Url": shelf.url, "Username": "PACS", "Password": "open sesame"}
        orthanc.call("PUT", "/dicom-web/servers/node", json=server | {"ChunkedTransfers": chunked})
        orthanc.call("POST", "/dicom-web/servers/node/stow", json={"Resources": ids})
        assert dcmtk("echoscu", "-aet", "PACS", "127.0.0.1", shelf.port, check=False).returncode
    assert {path.read_bytes() for path in shelf.files} == set(orthanc.files())
    assert {received.transfer.ae_title for received in shelf.received} == {"PACS"}


def test_stow_rs_has_the_same_guards_as_c_store(tmp_path):
    secret = {"ae_title": "WEB", "host": "127.0.0.3", "password": "right"}
    content = body(encoded(image(700)))
    with receiving(tmp_path, senders=["PACS@127.0.0.2", secret]) as shelf:

        def status(source, auth, **headers):
            return post(shelf, content, source=source, auth=auth, **headers).status_code

        assert status("127.0.0.1", ("PACS", "")) == 403
        assert status("127.0.0.1", ("PACS", ""), x_forwarded_for="127.0.0.2") == 403
        assert status("127.0.0.2", None) == 401
        assert status("127.0.0.2", ("WEB", "right")) == 401
        assert status("127.0.0.3", ("WEB", "wrong")) == 401
        assert status("127.0.0.3", None, authorization="Basic !") == 401
        assert status("127.0.0.2", ("PACS", ""), origin="http://page.test") == 403
        assert not shelf.files
        assert status("127.0.0.2", ("PACS", "")) == status("127.0.0.3", ("WEB", "right")) == 200


def test_each_part_is_answered_for_itself(shelf):
    good, video = image(), image(syntax=uid.ExplicitVRLittleEndian)
    unreadable = encoded(video).replace(b"1.2.840.10008.1.2.1\0", b"1.2.840.113619.5.22\0")
    response = post(shelf, body(b"not DICOM", encoded(good), unreadable, b""))
    answer = Dataset.from_json(response.text)
    assert response.status_code == 202
    assert [i.ReferencedSOPInstanceUID for i in answer.ReferencedSOPSequence] == [
        good.SOPInstanceUID
    ]
    assert [(i.ReferencedSOPInstanceUID, i.FailureReason) for i in answer.FailedSOPSequence] == [
        (video.SOPInstanceUID, 0xC122)
    ]
    assert [item.FailureReason for item in answer.OtherFailuresSequence] == [0xC000] * 2
    assert len(shelf.files) == 1


def test_bad_requests_store_nothing(shelf):
    whole = body(encoded(image(300)))
    assert post(shelf, whole[:-2000]).status_code == 400
    assert post(shelf, b"--a=b--").status_code == 400
    assert post(shelf, b"--a=b\r\n\0\0\0").status_code == 400
    assert post(shelf, body(b"text")).status_code == 409
    assert post(shelf, whole, content_type="application/dicom").status_code == 415
    assert post(shelf, whole, content_type=MULTIPART.replace("dicom", "x")).status_code == 415
    assert post(shelf, whole, path="/instances").status_code == 404
    assert httpx.head(f"{shelf.url}/studies", trust_env=False, timeout=120).status_code == 405
    assert not shelf.files


def test_the_limits_hold_for_stow_rs_too(tmp_path):
    limits = {"object_megabytes": 1, "inflated_megabytes": 1, "associations": 1}
    deflated = encoded(image(1024, syntax=uid.DeflatedExplicitVRLittleEndian))
    with receiving(tmp_path, limits=limits) as shelf:
        assert post(shelf, body(encoded(image(1024)), deflated)).status_code == 409
        shelf.refusal = OutOfResources("The disk is nearly full.")
        assert post(shelf, body(encoded(image()))).status_code == 503
        shelf.refusal = None
        with RawSender(shelf.port):
            response = post(shelf, body(encoded(image())))
        assert (response.status_code, response.headers["retry-after"]) == (503, "30")
        assert not shelf.files


def test_a_sender_that_dies_mid_part_leaves_nothing(shelf):
    content = body(encoded(image(700)))
    with socket.create_connection(("127.0.0.1", shelf.stow_port), 120) as sender:
        head = f"POST /studies HTTP/1.1\r\nHost: x\r\nContent-Type: {MULTIPART}\r\n"
        head += f"Content-Length: {len(content)}\r\nExpect: 100-continue\r\n\r\n"
        sender.sendall(head.encode())
        assert sender.recv(100).startswith(b"HTTP/1.1 100 ")
        sender.sendall(content[:-1000])
        wait_until(lambda: shelf.in_flight)
    wait_until(lambda: not shelf.in_flight)
    assert not shelf.files


def test_sending_logs_in_to_orthanc(tmp_path):
    content = encoded(image(700))
    users = {"AuthenticationEnabled": True, "RegisteredUsers": {"node": "right"}}
    with running_orthanc(tmp_path, **users) as pacs:
        wrong = Destination(url=pacs.dicomweb_url, username="node", password="wrong")
        assert send(wrong, [encoded(image())]) == [
            Outcome("retry", "The destination answered HTTP 401 (Unauthorized).")
        ]
        with pytest.raises(Unreachable, match="401"):
            echo(wrong)
        right = Destination(url=f"{pacs.dicomweb_url}/studies", username="node", password="right")
        outcomes = send(right, [b"not DICOM", content])
        assert [outcome.state for outcome in outcomes] == ["refused", "stored"]
        pacs.http.auth = ("node", "right")
        assert list(map(data_set, pacs.files())) == [data_set(content)]


def reason(sequence, element, status):
    return json.dumps({sequence: {"Value": [{element: {"Value": [status]}}]}}).encode()


@pytest.mark.parametrize(
    ("status", "answer", "state"),
    [
        (202, reason("00081199", "00081196", 0xB007), "stored"),
        (202, reason("00081198", "00081197", 0x0122), "refused"),
        (409, reason("00081198", "00081197", 0xA700), "retry"),
        (409, reason("00081198", "00081197", 0x0111), "stored"),
        (202, b"<NativeDicomModel/>", "retry"),
        (200, b"<!DOCTYPE html><title>Log in</title>", "retry"),
        (503, b"", "retry"),
        (415, b"[]", "refused"),
    ],
)
def test_only_a_clear_answer_counts_as_stored(status, answer, state):
    with answering(status, answer) as (url, _):
        assert send(Destination(url=url), [b"object"])[0].state == state


def test_a_token_is_sent_and_a_redirect_is_not_followed():
    with (
        answering(200) as (other, followed),
        answering(307, b"", [("Location", other)]) as (url, seen),
    ):
        assert send(Destination(url=url, token="abc"), [b"object"])[0].state == "retry"
    assert [request["Authorization"] for request in seen] == ["Bearer abc"]
    assert not followed
