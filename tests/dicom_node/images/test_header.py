import contextlib
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dicom_node.images.header import Unreadable, describe, read_header
from tests.support.studies import film_study, texture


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


def test_modality_is_the_sop_class_s_so_that_our_own_pictures_are_no_input():
    assert header().modality == "CR"
    assert header(SOPClassUID="1.2.840.10008.5.1.4.1.1.7").modality is None


@pytest.mark.parametrize(
    ("description", "spine"), [("MRT LWS nativ", True), ("RX rachis", True), ("Chest PA", False)]
)
def test_description_can_hint_at_the_spine(description, spine):
    assert header(BodyPartExamined="", StudyDescription=description).names_spine is spine


def test_other_file_is_named_as_not_dicom():
    with pytest.raises(Unreadable, match="not a DICOM file"):
        read_header(io.BytesIO(b"name,value\n" * 40))


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.integers(132, 900), st.binary(min_size=1, max_size=6))
def test_damaged_header_is_described_or_unreadable_and_raises_nothing_else(offset, noise):
    file = io.BytesIO()
    film_study(texture())[0].save_as(file, enforce_file_format=True)
    file.seek(offset)
    file.write(noise)
    file.seek(0)
    with contextlib.suppress(Unreadable):
        assert describe(read_header(file)).study_uid
