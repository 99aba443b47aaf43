"""Presentation states and segmentations, read back."""

from itertools import combinations

import cv2
import highdicom as hd
import numpy as np
import pytest

from dicom_node.results.marks import spread
from dicom_node.results.segmentation import rasterise
from spine_models.findings import ImageKey
from tests.support import findings as cases

GEOMETRIES = {
    "stack": {"spacing_mm": (0.625, 0.625)},
    "turned and oblong": {"turn_deg": 115, "spacing_mm": (0.5, 0.9)},
    "slabs": {"slabs": True, "turn_deg": -10},
    "enhanced": {"enhanced": True, "turn_deg": 30, "spacing_mm": (0.9, 0.6)},
    "enhanced slabs": {"enhanced": True, "slabs": True},
}


def key_of(reference):
    return ImageKey(reference.ReferencedSOPInstanceUID, reference.get("ReferencedFrameNumber"))


def drawn_on(state, key, sequence):
    return [
        item
        for annotation in state.GraphicAnnotationSequence
        if key_of(annotation.ReferencedImageSequence[0]) == key
        for item in annotation.get(sequence, ())
    ]


def shapes_on(state, key):
    items = drawn_on(state, key, "GraphicObjectSequence")
    return [np.reshape(item.GraphicData, (-1, 2)) for item in items]


def box_of(text):
    return np.array([text.BoundingBoxTopLeftHandCorner, text.BoundingBoxBottomRightHandCorner])


def overlap(a, b):
    return (np.minimum(a[1], b[1]) - np.maximum(a[0], b[0]) > 0.01).all()


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_one_presentation_state_holds_every_outline_and_line_in_place(geometry, tmp_path):
    case = cases.slices(**GEOMETRIES[geometry])
    (state,) = case.encoded(tmp_path, kinds=["gsps"])["gsps"]
    for m in case.findings.measurements:
        points = np.array(m.points + m.points[:1] * (m.shape == "outline"))
        shapes = [shape for shape in shapes_on(state, m.key) if shape.shape == points.shape]
        assert min(np.abs(shape - points).max() for shape in shapes) < 0.001
        (caption,) = drawn_on(state, m.key, "TextObjectSequence")
        assert f"{m.title}: {m.text}".replace("²", "2") in caption.UnformattedTextValue
    across, down = case.findings.views[0].spacing_mm
    height, width = state.DisplayedAreaSelectionSequence[0].PresentationPixelAspectRatio
    assert height / width == pytest.approx(down / across)


def test_a_films_corners_and_cobb_lines_are_in_place_even_at_its_edge(tmp_path):
    case = cases.film(spacing_mm=(0.3, 0.45))
    image = case.datasets[0]
    image.set_pixel_data(image.pixel_array[:, :210], "MONOCHROME2", 12, generate_instance_uid=False)
    (state,) = case.encoded(tmp_path, kinds=["gsps"])["gsps"]
    shapes = shapes_on(state, case.findings.views[0].key)
    assert max(shape[:, 0].max() for shape in shapes) == pytest.approx(210)
    for landmark in case.findings.landmarks:
        assert min(np.abs(shape[0] - landmark.point).max() for shape in shapes) < 0.001
    long_lines = [shape for shape in shapes if np.ptp(shape[:, 0]) > 100]
    endplates = np.reshape(case.findings.measurements[0].points, (2, 2, 2))
    for (start, stop), endplate in zip(long_lines, endplates, strict=True):
        x, y = (stop - start) / np.linalg.norm(stop - start)
        assert np.abs((endplate - start) @ (-y, x)).max() < 0.01


@pytest.mark.parametrize("kind", ["lumbar", "cervical"])
def test_text_covers_neither_the_anatomy_nor_other_text(kind, tmp_path):
    case = cases.phantom(kind)
    states = case.encoded(tmp_path, kinds=["gsps"])["gsps"]
    for view in case.findings.views:
        texts = [t for state in states for t in drawn_on(state, view.key, "TextObjectSequence")]
        points = [mark.point for mark in case.findings.landmarks if mark.key == view.key]
        points += [p for o in case.findings.outlines if o.key == view.key for p in o.points]
        boxes = [np.array([np.min(points, axis=0), np.max(points, axis=0)]), *map(box_of, texts)]
        assert texts and not any(overlap(a, b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize("windowed", [True, False])
@pytest.mark.parametrize("digital", [True, False])
def test_a_presentation_state_shows_bone_bright(digital, windowed, tmp_path):
    case = cases.film(digital=digital)
    image = case.datasets[0]
    if not windowed:
        del image.WindowCenter, image.WindowWidth
    (state,) = case.encoded(tmp_path, kinds=["gsps"])["gsps"]
    window = state.SoftcopyVOILUTSequence[0]
    shown = (image.pixel_array[(150, 0), (125, 0)] - window.WindowCenter) / window.WindowWidth + 0.5
    bone, air = 1 - shown if state.PresentationLUTShape == "INVERSE" else shown
    assert (bone, air) == pytest.approx((1, 0), abs=0.01)


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_segments_lie_on_their_outlines_in_the_image_and_in_the_patient(geometry, tmp_path):
    case = cases.slices(**GEOMETRIES[geometry])
    sources = case.sources(tmp_path)
    outlines = {(o.key, o.structure.replace("_", " ")): o for o in case.findings.outlines}
    found = case.encoded(tmp_path, kinds=["seg"])["seg"]
    assert len(found) == (3 if "slabs" in geometry else 1)
    for segmentation in found:
        assert segmentation.FrameOfReferenceUID == case.datasets[0].FrameOfReferenceUID
        frames = segmentation.PerFrameFunctionalGroupsSequence
        for number, (groups, mask) in enumerate(zip(frames, segmentation.pixel_array, strict=True)):
            key = key_of(groups.DerivationImageSequence[0].SourceImageSequence[0])
            segment = groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber
            label = segmentation.SegmentSequence[segment - 1].SegmentLabel
            outline = outlines.pop((key, label.lower().removeprefix("intervertebral ")))
            polygon = np.float32(outline.points)
            inside = [
                [
                    cv2.pointPolygonTest(polygon, (x + 0.5, y + 0.5), False) > 0
                    for x in range(len(row))
                ]
                for y, row in enumerate(mask)
            ]
            assert np.count_nonzero((mask > 0) != inside) <= 2  # centres on the very edge
            to_patient = hd.spatial.ImageToReferenceTransformer.for_image(segmentation, number + 1)
            expected = sources.plane(key).to_patient(polygon)
            np.testing.assert_allclose(to_patient(polygon), expected, rtol=0, atol=0.01)
    assert not outlines


@pytest.mark.parametrize(("spacing_mm", "kind"), [(0.625, "BINARY"), (0.8, "FRACTIONAL")])
def test_no_segmentation_frame_ends_inside_a_byte(spacing_mm, kind, tmp_path):
    case = cases.slices(spacing_mm=(spacing_mm, spacing_mm))
    (segmentation,) = case.encoded(tmp_path, kinds=["seg"])["seg"]
    assert segmentation.SegmentationType == kind
    assert segmentation.Rows * segmentation.Columns * segmentation.BitsAllocated % 8 == 0


def test_an_outline_that_leaves_the_image_is_cut_at_its_edge():
    mask = rasterise([(-5, 1), (2, 1), (2, 9), (-5, 9)], (3, 4))
    assert mask.tolist() == [[0, 0, 0, 0], [1, 1, 0, 0], [1, 1, 0, 0]]


@pytest.mark.parametrize("wanted", [[50, 50, 50], [0, 1, 99], [98, 99, 100], [90, 10, 50]])
def test_crowded_labels_are_moved_apart_and_stay_in_order(wanted):
    placed = spread(np.array(wanted, float), 20, 0, 100)
    assert (np.diff(placed[np.argsort(wanted, kind="stable")]) >= 20).all()
    assert 0 <= placed.min() <= placed.max() <= 100


def test_two_frames_of_reference_on_one_image_count_as_none(tmp_path):
    case = cases.slices()
    for dataset in case.datasets:
        dataset.FrameOfReferenceUID = ["1.2.3", "1.2.4"]
    found = case.encoded(tmp_path, kinds=["seg"])["seg"]
    assert ["FrameOfReferenceUID" in segmentation for segmentation in found] == [False] * 3
