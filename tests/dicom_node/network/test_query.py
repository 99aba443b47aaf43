from contextlib import contextmanager
from datetime import date

import pytest
from pydicom import Dataset, uid
from pynetdicom import AE, evt
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind as Find
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelMove as Move

from dicom_node.network.errors import Unreachable
from dicom_node.network.query import Query, searching
from dicom_node.network.retrieval import Incomplete, retrieve
from dicom_node.network.settings import Archive, Listener
from tests.support.orthanc import running_orthanc
from tests.support.wire import Shelf, data_set, image

DAY = date(2020, 3, 1)


def search(address, **query):
    with searching(Archive(address=address), "SPINENODE") as find:
        return find(Query(**query))


@contextmanager
def careless(*answers):
    """An archive that gives these answers to every query, and knows no C-MOVE destination."""

    def find(_):
        for attributes in answers:
            (identifier := Dataset()).update(attributes)
            yield 0xFF00, identifier

    def move(_):
        yield None, None

    ae = AE()
    ae.add_supported_context(Find)
    ae.add_supported_context(Move)
    ae.add_supported_context(uid.MRImageStorage, scu_role=True, scp_role=True)
    handlers = [(evt.EVT_C_FIND, find), (evt.EVT_C_MOVE, move)]
    server = ae.start_server(("127.0.0.1", 0), False, evt_handlers=handlers)
    try:
        yield f"PACS@127.0.0.1:{server.server_address[1]}"
    finally:
        ae.shutdown()


def test_an_id_outside_ascii_is_found(orthanc):
    wanted = image(SpecificCharacterSet="ISO_IR 100", PatientID="MÜ-1", StudyDate="20200301")
    orthanc.upload(wanted)
    orthanc.upload(image(PatientID="MU-1"))
    (match,) = search(orthanc.address, patient_id="MÜ-1").matches
    assert (match.study_uid, match.study_date) == (wanted.StudyInstanceUID, DAY)
    assert match.modalities == {"MR"}


def test_a_day_past_the_archives_limit_is_asked_for_by_the_hour(tmp_path):
    with running_orthanc(tmp_path, LimitFindResults=2) as pacs:
        for time in ("000000", "085959.5", "0900", "120000", "235959"):
            pacs.upload(image(StudyDate="20200301", StudyTime=time))
        answer = search(pacs.address, first=DAY, last=DAY)
        assert (len(answer.matches), answer.complete) == (5, True)
        for _ in range(2):
            pacs.upload(image(StudyDate="20200301", StudyTime="120000"))
        assert not search(pacs.address, first=DAY, last=DAY).complete


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
def test_answers_that_were_not_asked_for_are_dropped():
    right = {"StudyInstanceUID": "1.2", "PatientID": "12", "StudyDate": "20200301"}
    wrong = [{"PatientID": "123"}, {"StudyDate": "20200302"}, {"StudyDate": ""}]
    with careless(right, *(right | change for change in wrong)) as address:
        answer = search(address, patient_id="12", last=DAY)
    assert (len(answer.matches), answer.complete) == (1, True)
    with careless(*(right | {"StudyInstanceUID": u} for u in ("", "*", "1.2\\1.3"))) as address:
        answer = search(address, patient_id="12")
    assert (answer.matches, answer.complete) == ([], False)


def test_c_get_brings_each_object_as_it_is_stored(orthanc, tmp_path):
    study = {"StudyInstanceUID": uid.generate_uid()}
    compressed = image(64, **study)
    compressed.compress(uid.JPEG2000Lossless)
    report = image(sop_class=uid.XRayRadiationDoseSRStorage, **study)
    for dataset in (compressed, image(900, **study), report):
        orthanc.upload(dataset)
    stored = set(map(data_set, orthanc.files()))
    orthanc.upload(image())
    shelf = Shelf(tmp_path)
    retrieve(Archive(address=orthanc.address), study["StudyInstanceUID"], Listener(), shelf)
    assert {data_set(path.read_bytes()) for path in shelf.files} == stored


def test_a_study_that_is_gone_is_not_taken_for_fetched(orthanc, tmp_path):
    with pytest.raises(Incomplete):
        retrieve(Archive(address=orthanc.address), "1.2.3", Listener(), Shelf(tmp_path))


@pytest.mark.parametrize(
    ("method", "advice"), [("get", 'set its method to "move"'), ("move", "C-MOVE destination")]
)
def test_an_archive_that_is_not_set_up_says_what_to_do(method, advice):
    with careless() as address, pytest.raises(Unreachable, match=advice):
        retrieve(Archive(address=address, method=method), "1.2.3", Listener(), None)
