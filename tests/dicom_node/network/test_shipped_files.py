"""The odd and broken files that pydicom and pynetdicom ship, through a node with real models."""

from pathlib import Path

import pydicom
import pynetdicom
import pytest
from pydicom.misc import is_dicom
from pynetdicom.dsutils import split_dataset

from dicom_node.network.sender import send
from dicom_node.network.settings import Destination
from spine_db.tables import MeasurementRow
from tests.support.dcmtk import dcmtk
from tests.support.environment import free_port
from tests.support.node import running_node
from tests.support.wire import RawSender

FILES = sorted(
    path
    for package in (pydicom, pynetdicom)
    for path in Path(package.__file__).parent.rglob("*")
    if path.is_file() and (path.suffix == ".dcm" or is_dicom(path))
)


def opened(path):
    """The SOP class and transfer syntax that the file claims, and its data set."""
    meta, offset = split_dataset(path) if is_dicom(path) else ({}, 0)
    keywords = {"sop_class": "MediaStorageSOPClassUID", "syntax": "TransferSyntaxUID"}
    claims = {name: meta.get(keyword) for name, keyword in keywords.items() if meta.get(keyword)}
    return claims, path.read_bytes()[offset:]


def store_as_it_is(port, path):
    """A toolkit would mend the file or refuse it, so its bytes go by hand."""
    claims, data = opened(path)
    with RawSender(port, **claims) as sender:
        return sender.store(data).Status


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_file_is_answered_and_none_is_measured_or_breaks_anything(tmp_path):
    assert len(FILES) > 150
    stow_port = free_port()
    with running_node(tmp_path, stow_port=stow_port, quiet_seconds=1) as node:
        assert {store_as_it_is(node.port, path) for path in FILES} == {0}

        outcomes = send(Destination(url=f"http://127.0.0.1:{stow_port}"), FILES)
        named = [len(opened(path)[0]) == 2 for path in FILES]  # STOW-RS has only their word
        assert [o.state for o in outcomes] == ["stored" if ok else "refused" for ok in named]

        options = ["-v", "--no-halt", "--no-uid-checks", "127.0.0.1", node.port]
        report = dcmtk("dcmsend", *options, *FILES, check=False).stdout
        assert report.count("C-STORE Response (Success)") == report.count("C-STORE Request") > 100

        assert {study.status for study in node.settle()} == {"declined"}
        assert not node.rows(MeasurementRow)
        assert '"level": "info"' in node.log
        assert '"level": "error"' not in node.log
