import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from spine_models import geometry
from spine_models.inputs import Plane

angles = st.floats(-180, 180)
offsets = st.floats(-300, 300)
spacings = st.floats(0.2, 1.5)
TRIANGLE = np.array([(0, 0), (6, 0), (0, 3)], float)


def motion(angle_deg, x=0, y=0, scale=1):
    turn = Rotation.from_euler("z", angle_deg, degrees=True).as_matrix()[:2, :2]
    return np.column_stack([turn * scale, (x, y)])


@given(angles, offsets, offsets, st.booleans())
def test_area_and_centroid_follow_a_moved_polygon_of_either_winding(angle, x, y, backwards):
    matrix = motion(angle, x, y)
    polygon = geometry.transform(matrix, TRIANGLE[::-1] if backwards else TRIANGLE)
    assert geometry.area(polygon) == pytest.approx(9)
    assert geometry.centroid(polygon) == pytest.approx(geometry.transform(matrix, (2, 1)), abs=1e-6)


@given(st.floats(-179, 179))
def test_angle_is_the_turn_between_directions(angle):
    direction = np.array([3.0, 1.0])
    turned = geometry.transform(motion(angle), direction)
    assert geometry.angle_deg(direction, turned) == pytest.approx(angle, abs=1e-6)


@given(st.tuples(angles, angles, angles), st.tuples(offsets, offsets, offsets), spacings, spacings)
def test_image_and_patient_coordinates_are_inverse(turn, origin, across, down):
    axes = Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
    plane = Plane(origin, tuple(axes[0]), tuple(axes[1]), (across, down))
    assert plane.to_patient((0.5, 0.5)) == pytest.approx(origin)
    point = plane.to_patient((10.5, 0.5))
    assert np.linalg.norm(point - origin) == pytest.approx(10 * across)
    assert plane.to_image(point + 7 * plane.normal) == pytest.approx((10.5, 0.5))
    assert plane.distance_mm(point + 7 * plane.normal) == pytest.approx(7)


@given(angles, st.floats(0.5, 5))
def test_resampling_moves_nothing_by_a_tenth_of_a_pixel(angle, scale):
    spot = np.array([200.3, 150.8])
    rows, columns = np.mgrid[:300, :400] + 0.5
    image = np.exp(-((columns - spot[0]) ** 2 + (rows - spot[1]) ** 2) / (2 * (3 * scale) ** 2))
    matrix = motion(angle, scale=scale)
    matrix[:, 2] = spot - geometry.transform(matrix, (22, 19))
    patch = geometry.resample(image.astype(np.float32), matrix, (48, 40))
    rows, columns = np.mgrid[:40, :48] + 0.5
    centre = np.array([(patch * columns).sum(), (patch * rows).sum()]) / patch.sum()
    assert centre == pytest.approx((22, 19), abs=0.1)
