import socket
from types import SimpleNamespace

import pytest

from dicom_node.network.query import Query, searching
from dicom_node.network.receiver import CannotListen, Receiver
from dicom_node.network.retrieval import retrieve
from dicom_node.network.sender import Outcome, echo, send
from dicom_node.network.settings import Archive, Destination, Listener, Tls
from tests.support.certificates import Authority
from tests.support.dcmtk import storescp, storescu
from tests.support.environment import free_port
from tests.support.orthanc import running_orthanc
from tests.support.wire import PATIENT_ID, data_set, encoded, image, receiving, saved


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    hospital = Authority(folder, "hospital")
    return SimpleNamespace(
        node=hospital.issue("node"),
        pacs=hospital.issue("pacs"),
        elsewhere=hospital.issue("elsewhere", host="DNS:elsewhere.test"),
        stranger=Authority(folder, "other").issue("stranger"),
        anonymous=Tls(ca=hospital.certificate),
    )


def flags(own, ca):
    identity = ["+tls", own.key, own.certificate] if own.key else ["+tla"]
    return [*identity, "--add-cert-file", ca]


def test_a_client_certificate_is_demanded_once_an_authority_is_set(tmp_path, tls, caplog):
    path = saved(image(700), tmp_path)
    with receiving(tmp_path, tls=tls.node) as shelf:
        for options in ([], flags(tls.anonymous, tls.node.ca), flags(tls.stranger, tls.node.ca)):
            assert storescu(shelf.port, path, options=options, check=False).returncode
        assert not shelf.files
        storescu(shelf.port, path, path, options=flags(tls.pacs, tls.node.ca))
    assert [data_set(kept.read_bytes()) for kept in shelf.files] == [
        data_set(path.read_bytes())
    ] * 2
    assert "its certificate is not trusted" in caplog.text


def test_without_an_authority_any_tls_client_may_store(tmp_path, tls):
    with receiving(tmp_path, tls=tls.node.model_copy(update={"ca": None})) as shelf:
        storescu(shelf.port, saved(image(), tmp_path), options=flags(tls.anonymous, tls.node.ca))
    assert len(shelf.files) == 1


def test_a_stalled_handshake_holds_up_nobody(tmp_path, tls):
    with (
        receiving(tmp_path, tls=tls.node, limits={"idle_seconds": 3600}) as shelf,
        socket.create_connection(("127.0.0.1", shelf.port)),
    ):
        storescu(shelf.port, saved(image(), tmp_path), options=flags(tls.pacs, tls.node.ca))


def test_sending_checks_the_pacs_and_shows_our_certificate(tmp_path, tls):
    content = encoded(image(700))
    with storescp(tmp_path / "pacs", *flags(tls.pacs, tls.pacs.ca)) as port:

        def outcome(own):
            return send(Destination(address=f"PACS@127.0.0.1:{port}", tls=own), [content])[0]

        assert "certificate is not trusted" in outcome(tls.stranger).detail
        assert "certificate is not trusted" in outcome(Tls()).detail
        assert outcome(tls.anonymous).state == outcome(None).state == "retry"
        assert not list((tmp_path / "pacs").iterdir())
        assert outcome(tls.node) == Outcome("stored")
    assert data_set(next((tmp_path / "pacs").iterdir()).read_bytes()) == data_set(content)


def test_a_certificate_for_another_host_is_refused(tmp_path, tls):
    with storescp(tmp_path / "pacs", *flags(tls.elsewhere, tls.pacs.ca)) as port:
        destination = Destination(address=f"PACS@127.0.0.1:{port}", tls=tls.node)
        assert "mismatch" in send(destination, [encoded(image())])[0].detail


def test_stow_rs_in_demands_the_same_certificate(tmp_path, tls):
    def outcome(own):
        return send(Destination(url=shelf.url, tls=own), [encoded(image(700))])[0]

    with receiving(tmp_path, tls=tls.node) as shelf:
        assert outcome(tls.anonymous).state == "retry"
        assert outcome(tls.stranger.model_copy(update={"ca": tls.node.ca})).state == "retry"
        assert not shelf.files
        assert outcome(tls.pacs).state == "stored"


def test_orthanc_and_the_node_exchange_objects_over_tls(tmp_path, tls):
    """All but STOW-RS to Orthanc, whose HTTPS server crashes in Debian 12."""
    settings = {
        "DicomTlsEnabled": True,
        "DicomTlsCertificate": str(tls.pacs.certificate),
        "DicomTlsPrivateKey": str(tls.pacs.key),
        "DicomTlsTrustedCertificates": str(tls.pacs.ca),
        "HttpsCACertificates": str(tls.pacs.ca),
    }
    with running_orthanc(tmp_path, **settings) as pacs, receiving(tmp_path, tls=tls.node) as shelf:
        echo(destination := Destination(address=pacs.address, tls=tls.node))
        assert send(destination, [encoded(image(300)) for _ in "ab"]) == [Outcome("stored")] * 2
        ids = pacs.call("GET", "/instances").json()
        pacs.know("SPINENODE", shelf.port, UseDicomTls=True)
        pacs.call("POST", "/modalities/SPINENODE/store", json=ids)
        server = {
            "Url": shelf.url,
            "CertificateFile": str(tls.pacs.certificate),
            "CertificateKeyFile": str(tls.pacs.key),
            "CertificateKeyPassword": "",
        }
        pacs.call("PUT", "/dicom-web/servers/node", json=server)
        pacs.call("POST", "/dicom-web/servers/node/stow", json={"Resources": ids})
        archive = Archive(address=pacs.address, tls=tls.node)
        with searching(archive, "SPINENODE") as search:
            match = search(Query(patient_id=PATIENT_ID)).matches[0]
        retrieve(archive, match.study_uid, Listener(), shelf)
    protocols = [received.transfer.protocol for received in shelf.received]
    assert protocols == ["dimse", "dimse", "stow-rs", "stow-rs", "c-get"]


def test_a_key_that_does_not_fit_is_one_sentence(tls):
    wrong = Tls(certificate=tls.node.certificate, key=tls.pacs.key)
    with pytest.raises(CannotListen, match=r"TLS files: TLS failed \(key values mismatch"):
        Receiver(Listener(port=free_port(), tls=wrong), None).start()
