import pytest
from pydicom import Dataset
from pydicom.sr.codedict import codes

from dicom_node.images.header import FOR_PROCESSING
from dicom_node.images.radiographs import select_radiographs
from spine_models.findings import Position, Scale
from tests.support.studies import film_study, texture

PATIENT = {"PixelSpacing": [0.1, 0.2]}
DETECTOR = {"ImagerPixelSpacing": [0.125, 0.25]}


@pytest.mark.parametrize(
    ("attributes", "spacing_mm", "scale"),
    [
        ({**PATIENT, **DETECTOR, "PixelSpacingCalibrationType": "FIDUCIAL"}, 0.2, Scale.CALIBRATED),
        ({**PATIENT, "PixelSpacingCalibrationType": "GEOMETRY"}, 0.2, Scale.CORRECTED),
        ({**PATIENT, **DETECTOR}, 0.2, Scale.CORRECTED),
        ({**DETECTOR, "EstimatedRadiographicMagnificationFactor": 1.25}, 0.2, Scale.ESTIMATED),
        ({**DETECTOR, "EstimatedRadiographicMagnificationFactor": 1}, 0.25, Scale.DETECTOR),
        (DETECTOR, 0.25, Scale.DETECTOR),
        ({**DETECTOR, "PixelSpacing": [0.12501, 0.25002]}, 0.25, Scale.DETECTOR),
        ({**DETECTOR, "PixelSpacing": [1, 1]}, 0.25, Scale.DETECTOR),
        (PATIENT, 0.2, Scale.UNKNOWN),
    ],
)
def test_scale_follows_the_standard(sources, attributes, spacing_mm, scale):
    (film,) = select_radiographs(sources(film_study(texture(), **attributes))).study.films
    assert film.spacing_mm == pytest.approx((spacing_mm, spacing_mm / 2))
    assert (film.scale, film.pixel_aspect) == (scale, 0.5)


@pytest.mark.parametrize("spacing", [None, [0, 0], [1, 1], [90, 90]])
def test_no_millimetres_are_invented(sources, spacing):
    study = film_study(texture(), PixelAspectRatio=[4, 2], PixelSpacing=spacing)
    (film,) = select_radiographs(sources(study)).study.films
    assert (film.spacing_mm, film.scale, film.pixel_aspect) == (None, None, 2)


def test_position_and_posture_come_from_codes(sources):
    def item(code):
        dataset = Dataset()
        dataset.CodeValue, dataset.CodingSchemeDesignator = code.value, code.scheme_designator
        return dataset

    view = item(codes.SCT.Lateral)
    view.ViewModifierCodeSequence = [item(codes.SCT.Flexion)]
    lying = [item(codes.cid19.Recumbent)]
    study = film_study(texture(), ViewCodeSequence=[view], PatientOrientationCodeSequence=lying)
    (film,) = select_radiographs(sources(study)).study.films
    assert (film.position, film.upright) == (Position.FLEXION, False)


def test_image_for_processing_is_used_only_where_there_is_no_other(sources):
    raw, shown = film_study(texture(), SOPClassUID=FOR_PROCESSING), film_study(texture())
    assert len(select_radiographs(sources(raw)).study.films) == 1
    (film,) = select_radiographs(sources(raw + shown)).study.films
    assert film.uid == shown[0].SOPInstanceUID


def test_derived_copy_gives_way_to_its_source(sources):
    original, source = film_study(texture()), Dataset()
    source.ReferencedSOPInstanceUID = original[0].SOPInstanceUID
    copy = film_study(texture(), SourceImageSequence=[source])
    assert len(select_radiographs(sources(copy)).study.films) == 1
    choice = select_radiographs(sources(original + copy))
    assert [film.uid for film in choice.study.films] == [original[0].SOPInstanceUID]
    assert "copy" in choice.notes[0]


def test_deeply_nested_header_is_refused(sources):
    nested = Dataset()
    for _ in range(20):
        outer = Dataset()
        outer.ContentSequence = [nested]
        nested = outer
    choice = select_radiographs(sources(film_study(texture(), ContentSequence=[nested])))
    assert "nested" in choice.reason
