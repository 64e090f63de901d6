import pickle
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import truth
from radonite import Grid, Phantom, Scan

DEGREES = np.arange(0, 360, 30)
CONE: dict[str, Any] = {"source_to_axis": 100, "source_to_detector": 150}


def test_a_circle_follows_the_conventions() -> None:
    cone = Scan("cone", (4, 9), degrees=DEGREES, pixel_size=0.75, center=5.5, **CONE)
    assert (cone.beam, cone.shape) == ("cone", (12, 4, 9))
    assert_allclose(cone.vectors(), truth.circle("cone", np.radians(DEGREES), 0.75, 1.5), atol=1e-12)
    assert_allclose(cone.default_grid().voxel_size, [0.5] * 3)
    parallel = Scan("parallel", (4, 9), radians=np.radians(DEGREES))
    assert_allclose(parallel.vectors(), truth.circle("parallel", np.radians(DEGREES), 1), atol=1e-12)


def test_each_setting_moves_the_view() -> None:
    def first_view(**settings: Any) -> Any:
        return Scan("parallel", (5, 9), degrees=[0, 180], **settings).vectors()[0].reshape(4, 3)

    assert_allclose(first_view(pixel_size=(2, 3))[2:], [[3, 0, 0], [0, 0, 2]])
    assert_allclose(first_view(central_row=0)[1], [0, 0, 2])
    assert_allclose(first_view(detector_roll_degrees=90)[2], [0, 0, 1], atol=1e-12)
    assert_allclose(first_view(rise_per_turn=8)[1], [0, 0, -2])
    assert_allclose(first_view(tilt_degrees=30)[0], [0, -(3**0.5) / 2, 0.5])


def test_matrices_send_pixels_to_their_indices() -> None:
    vectors = truth.circle("cone", np.radians(DEGREES), 0.75, 1.5)
    pixels, _ = truth.rays("cone", (4, 9), vectors)
    given = Scan.from_vectors("cone", (4, 9), vectors).matrices()
    for matrices in [given, Scan.from_matrices((4, 9), -3 * given).matrices()]:
        mapped = matrices[5] @ [*pixels[5, 3, 7], 1]
        assert_allclose(mapped[:2] / mapped[2], [7, 3])


def test_geometry_can_be_selected_and_pickled() -> None:
    scan, grid = Scan("cone", (4, 9), degrees=DEGREES, **CONE), Grid((2, 3, 4), (1, 2, 3), (4, 5, 6))
    scan_again, grid_again = pickle.loads(pickle.dumps((scan.select(np.array([7, 2])), grid)))
    assert (scan_again.beam, scan_again.shape) == ("cone", (2, 4, 9))
    assert_array_equal(scan_again.vectors(), scan.vectors()[[7, 2]])
    assert (grid_again.shape, grid_again.voxel_size, grid_again.center_xyz) == ((2, 3, 4), (1, 2, 3), (4, 5, 6))
    assert grid_again == grid != Grid((2, 3, 4))


def test_the_phantom_has_one_mass_in_its_voxels_and_in_each_view() -> None:
    head = Phantom.shepp_logan(30)
    voxels = head.sample(Grid((128, 128, 128), 0.5))
    assert voxels[64, 64, 64] == pytest.approx(0.2)
    views = head.project(Scan("parallel", (128, 128), degrees=[0, 50], pixel_size=0.5))
    assert_allclose(views.sum((1, 2)) * 0.5**2, voxels.sum() * 0.5**3, rtol=0.01)
    with pytest.raises(MemoryError):
        head.sample(Grid((32768,) * 3))


def test_an_axis_off_the_detector_is_doubted() -> None:
    with pytest.warns(UserWarning, match="off the detector's 8 columns"):
        Scan("parallel", (1, 8), degrees=DEGREES, center=100)


def test_scans_and_grids_compare_by_value() -> None:
    scan = Scan("parallel", (2, 8), degrees=DEGREES)
    assert {scan, scan.default_grid()} == pickle.loads(pickle.dumps({scan, scan.default_grid()}))
    assert scan != Scan("parallel", (2, 8), degrees=DEGREES, center=3)


@pytest.mark.parametrize("mask", [[True, False], np.array([True, False])])
def test_a_mask_is_not_taken_for_numbers_of_views(mask: Any) -> None:
    with pytest.raises(TypeError, match="not a mask"):
        Scan("parallel", (2, 8), degrees=[0, 90]).select(mask)


def test_angles_in_the_wrong_unit_are_doubted() -> None:
    with pytest.warns(UserWarning, match="are they degrees"):
        Scan("parallel", (1, 8), radians=DEGREES)


@pytest.mark.parametrize(
    ("beam", "settings", "exception", "cause"),
    [
        ("pencil", {"degrees": DEGREES}, ValueError, "beam must be one of 'parallel', 'cone'"),
        ("cone", {"degrees": DEGREES}, ValueError, "source_to_axis is needed"),
        ("parallel", {"degrees": DEGREES, **CONE}, ValueError, "source_to_axis has no meaning"),
        ("parallel", {}, TypeError, "either degrees= or radians="),
        ("parallel", {"degrees": [0], "radians": [0]}, TypeError, "either degrees= or radians="),
        ("parallel", {"degrees": []}, ValueError, "at least one view"),
        ("parallel", {"degrees": [np.nan]}, ValueError, "angles must be a finite number"),
        ("parallel", {"degrees": DEGREES, "pixel_size": -1}, ValueError, "pixel_size must be a positive length"),
        ("parallel", {"degrees": DEGREES, "pixel_size": (1, 2, 3)}, ValueError, "length 2"),
    ],
)
def test_an_impossible_scan_is_refused(beam: Any, settings: Any, exception: type[Exception], cause: str) -> None:
    with pytest.raises(exception, match=cause):
        Scan(beam, (4, 9), **settings)
