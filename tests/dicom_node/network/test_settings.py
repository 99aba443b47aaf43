import pytest
from pydantic import ValidationError

from dicom_node.network.settings import Destination, Listener, Peer, Remote


@pytest.mark.parametrize("text", ["PACS@pacs.test:104", "A@B@10.0.0.5:11112", "MY PACS@[::1]:104"])
def test_an_address_reads_back_as_written(text):
    assert str(Remote.model_validate(text)) == Destination.model_validate(text).name == text


@pytest.mark.parametrize(
    "value",
    [
        "PACS@host",
        "host:104",
        "PACS@host:0",
        "PACS@host:65536",
        "PACS@10.0.0.256:104",
        "SEVENTEEN_LETTERS@host:104",
        "A\\B@host:104",
        "PACS@a..b:104",
        "ftp://host/",
        "http://host:port/",
        "http://a b/",
        "https://user:secret@host/",
        {},
        {"address": "PACS@host:104", "url": "http://host"},
        {"address": "PACS@host:104", "token": "secret"},
        {"url": "http://host", "tls": {}},
        {"url": "http://host", "password": "secret"},
        {"url": "http://host", "token": "secret\r\nX: y"},
        {"address": "PACS@host:104", "timeout_seconds": float("inf")},
    ],
)
def test_a_wrong_destination_is_refused_without_its_secrets(value):
    with pytest.raises(ValidationError) as error:
        Destination.model_validate(value)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("text", ["PACS", "PACS@10.0.0.5:104", "PACS@10.0.0.5/24", "PACS@10.0.5"])
def test_a_wrong_sender_is_refused(text):
    with pytest.raises(ValidationError):
        Peer.model_validate(text)


@pytest.mark.parametrize(
    ("senders", "host"),
    [
        ([], "127.0.0.1"),
        (["A@localhost", "B@127.0.0.0/8"], "127.0.0.1"),
        (["A@localhost", "B@10.0.0.5"], "0.0.0.0"),
        (["A@pacs.test"], "0.0.0.0"),
        (["A@10.0.0.5", "B@fd00::5"], "::"),
    ],
)
def test_it_opens_to_the_network_only_for_a_listed_remote_sender(senders, host):
    assert Listener(senders=senders).host == host


def test_it_does_not_open_to_the_network_with_nobody_listed():
    with pytest.raises(ValidationError, match="list the senders"):
        Listener(bind="0.0.0.0")
