import contextlib
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom.uid import DeflatedExplicitVRLittleEndian

from dicom_node.images.header import Unreadable, describe, read_header, read_identity
from tests.support.studies import film_study, texture, write


def header(**attributes):
    return describe(film_study(texture(), **attributes)[0])


@pytest.mark.parametrize(
    ("attributes", "years"),
    [
        ({"PatientAge": "045Y"}, 45),
        ({"PatientAge": "024M"}, 2),
        ({"PatientBirthDate": "20020302", "StudyDate": "20200301"}, 17),
        ({"PatientBirthDate": "20020301", "StudyDate": "20200301"}, 18),
        ({"PatientAge": "000Y", "PatientBirthDate": "20200301", "StudyDate": "20200301"}, None),
        ({}, None),
    ],
)
def test_age_is_known_only_where_the_header_really_gives_it(attributes, years):
    assert header(**attributes).age_years == years


@pytest.mark.parametrize("born", ["19000101", "18000101"])
def test_anonymiser_s_birth_date_is_none_so_that_strangers_are_not_compared(born):
    found = header(PatientBirthDate=born)
    assert (found.birth_date, found.age_years) == (None, None)


def test_names_tell_patients_apart_only_where_there_is_no_id():
    def keys(patient_id):
        return {header(PatientID=patient_id, PatientName=name).patient_key for name in "AB"}

    assert (len(keys("7")), len(keys(""))) == (1, 2)


def test_modality_is_the_sop_class_s_so_that_our_own_pictures_are_no_input():
    assert header().modality == "CR"
    assert header(SOPClassUID="1.2.840.10008.5.1.4.1.1.7").modality is None


@pytest.mark.parametrize(
    ("description", "spine"),
    [
        ("MRT LWS nativ", True),
        ("t2_tse_sag_lws", True),
        ("RX rachis", True),
        ("MR LUMBOSACRAL", True),
        ("Chest PA", False),
        ("MR BRACHIAL PLEXUS", False),
        ("Cerebrospinal fluid flow", False),
    ],
)
def test_description_can_hint_at_the_spine(description, spine):
    assert header(BodyPartExamined="", StudyDescription=description).names_spine is spine


def test_other_file_is_named_as_not_dicom(tmp_path):
    (tmp_path / "table.csv").write_text("name,value\n" * 40)
    with pytest.raises(Unreadable, match="not a DICOM file"):
        read_header(tmp_path / "table.csv")


@pytest.mark.parametrize(
    "stuffing",
    [
        struct.pack("<HH2sH", 9, 0x1001, b"LO", 2) + b"ab",
        struct.pack("<HH2sHI", 9, 0x1001, b"OB", 0, 2**31),
    ],
    ids=["many elements", "a huge element"],
)
def test_stuffed_header_is_refused(tmp_path, stuffing):
    (path,) = write(film_study(texture()), tmp_path)
    name = struct.pack("<HH2s", 0x10, 0x10, b"PN")
    path.write_bytes(path.read_bytes().replace(name, stuffing * 150_000 + name, 1))
    with pytest.raises(Unreadable, match="larger than any real one"):
        read_identity(path)


def test_deflated_file_is_not_inflated_past_the_limit(tmp_path, monkeypatch):
    (dataset,) = film_study(texture((2000, 2000)) * 0)
    dataset.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    (path,) = write([dataset], tmp_path)
    assert read_identity(path).modality == "CR"
    monkeypatch.setattr("dicom_node.images.header.MAX_INFLATED_BYTES", 10**6)
    with pytest.raises(Unreadable, match="larger than any real one"):
        read_identity(path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(offset=st.integers(132, 900), noise=st.binary(min_size=1, max_size=6))
def test_damaged_header_raises_nothing_but_unreadable(tmp_path_factory, offset, noise):
    (path,) = write(film_study(texture()), tmp_path_factory.mktemp("damaged"))
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(noise)
    with contextlib.suppress(Unreadable):
        assert describe(read_header(path)).study_uid
