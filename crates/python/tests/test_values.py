"""Geometry and plans as values, 2D scans, batches, operators and open solvers."""

import copy
import multiprocessing
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import truth
from radonite import Fbp, Fourier, Grid, Isometry, Phantom, Projector, Scan, correct, solve, with_poisson_noise
from truth import error, noise

FAN = Scan("fan", 48, degrees=np.arange(0, 360, 4), pixel_size=2, source_to_axis=100, source_to_detector=200)
DISC = Phantom([[0.05, 3, -2, 0, 14, 14, 1e3]])


def test_a_scan_gives_back_slices_and_changes_its_settings():
    part = FAN[::-2].replace(center=20.5)
    assert (part.beam, part.shape, part.center, part.source_to_axis, FAN.center) == ("fan", (45, 48), 20.5, 100, 23.5)
    assert_array_equal(part.degrees, np.arange(356, 0, -8))
    assert part == Scan("fan", 48, degrees=part.degrees, **part.settings) and "center=20.5" in repr(part)
    moved = pickle.loads(pickle.dumps(part.moved(Isometry.shift((0, 0, 3)))))
    assert moved.center == 20.5 and (moved.vectors()[:, 2] == 3).all()
    assert moved.default_grid().center_xyz == (0, 0, 3)
    assert ElementTree.fromstring(moved._repr_svg_()).tag.endswith("svg")
    with pytest.raises(ValueError, match="no settings"):
        FAN.with_vectors(FAN.vectors()).replace(center=3)
    with pytest.raises(TypeError, match="centre"):
        FAN.replace(centre=3)


def test_an_oblique_image_is_one_call_or_comes_from_kept_views(device):
    scan, projections = truth.scan_and_projections("cone")
    cut = pickle.loads(pickle.dumps(Grid((30, 40), 0.5).moved(Isometry.turn((1, 0, 0), degrees=90))))
    upright = truth.volume(Grid((30, 1, 40), 0.5))[:, 0]
    assert error(Fbp(scan, cut, device=device).run(projections), upright) < 0.02
    assert error(Fbp(scan, device=device).filter_views(projections).backproject(cut), upright) < 0.02


def test_images_and_sinograms_go_in_batches_of_any_floats(device):
    sinogram, projector, fbp = DISC.project(FAN), Projector(FAN, device=device), Fbp(FAN, device=device)
    assert abs(fbp(sinogram)[22, 27] - 0.05) < 5e-4
    factors = np.arange(1.0, 7).reshape(3, 2, 1, 1)
    for operator in [fbp, fbp.T, projector, projector.T]:
        one = noise(operator.domain_shape)
        assert error(operator(factors * one), factors * operator(one)) < 3e-3
        assert operator(one[None]).shape == (1, *operator.range_shape) and operator(one[None][:0]).size == 0
    image = DISC.sample(FAN.default_grid())
    assert_array_equal(projector(image.T > 0), projector(np.ascontiguousarray(image.T > 0, np.float32)))
    assert (
        error(correct(1000 * np.exp(-sinogram), FAN, flat=np.full(48, 1000), device=device).projections, sinogram)
        < 1e-5
    )


def test_operators_combine_as_their_matrices_do(device):
    scan = Scan("parallel", 9, degrees=np.arange(5, 180, 30))
    A, F = (plan(scan, Grid((6, 7)), device=device, precision="exact") for plan in (Projector, Fbp))
    a, f = A(np.eye(42).reshape(42, 6, 7)).reshape(42, -1).T, F(np.eye(54).reshape(54, 6, 9)).reshape(54, -1).T
    weights, x = noise((6, 9)), noise((6, 7), 1)
    combined, matrix = 2 * F @ (weights * A) - A.T @ A / 4, 2 * f @ (weights.reshape(-1, 1) * a) - a.T @ a / 4
    assert error((combined @ x).ravel(), matrix @ x.ravel()) < 1e-4
    assert error(combined.T(x).ravel(), matrix.T @ x.ravel()) < 1e-4
    assert_allclose([A.norm(), combined.norm()], [np.linalg.norm(a, 2), np.linalg.norm(matrix, 2)], 1e-3)
    with pytest.raises(ValueError, match="cannot follow"):
        A @ A
    with pytest.raises(ValueError, match="use @"):
        A * noise((6, 9))


def test_a_filter_of_ones_own(device):
    scan = Scan("parallel", 48, degrees=np.arange(0, 180, 2))
    sinogram = DISC.project(scan)
    for plan in (Fbp, Fourier):
        hann = plan(scan, filter="hann", device=device).run(sinogram)
        assert error(plan(scan, filter=lambda x: np.cos(np.pi * x / 2) ** 2, device=device).run(sinogram), hann) < 1e-3
    unfiltered = Fbp(scan, response=[1, 1], device=device).filter_views(sinogram).views[:, 0]
    assert error(unfiltered, sinogram * np.pi / 90) < 1e-5


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_plans_work_in_other_processes(cpu, start):
    operator, image = Fbp(FAN, filter=lambda x: 1 - x, device=cpu) @ Projector(FAN, device=cpu), noise((48, 48))
    expected, context = operator(image), multiprocessing.get_context(start)
    assert_array_equal(copy.deepcopy(operator)(image), expected)
    with context.Pool(1) as pool:
        assert_array_equal(pool.apply_async(operator, [image]).get(60), expected)


def test_open_solvers_reach_the_least_of_their_cost(device):
    scan = Scan("parallel", 9, degrees=np.arange(5, 180, 30))
    A, measured = Projector(scan, Grid((6, 7)), device=device, precision="exact"), noise((6, 9))
    a = A(np.eye(42).reshape(42, 6, 7)).reshape(42, -1).T
    best = np.linalg.solve(a.T @ a + 3 * np.eye(42), a.T @ measured.ravel()).reshape(6, 7)
    for algorithm, prior in [
        ("cg", "tikhonov"),
        ("fista", "tikhonov"),
        ("primal-dual", lambda x, variance: x / (1 + variance)),
    ]:
        assert error(solve(A, measured, algorithm, prior=prior, weight=3, iterations=400), best) < 1e-3
    with pytest.raises(ZeroDivisionError):
        solve(A, measured, "fista", prior=lambda *_: 1 / 0, weight=1)
    with pytest.raises(ValueError, match="weight and a prior"):
        solve(A, measured, "fista", prior="tv")
    with pytest.raises(ValueError, match="takes no data term"):
        solve(A, measured, "sirt", data_term="huber")


def test_counts_with_a_prior_beat_fbp_and_the_callback_sees_each_volume(device):
    noisy, image, seen = with_poisson_noise(DISC.project(FAN), 300, seed=1), DISC.sample(FAN.default_grid()), []
    settings = {
        "data_term": "poisson",
        "weights": np.full(FAN.shape, 300.0),
        "prior": "tv",
        "weight": 100,
        "bounds": (0, None),
    }
    found = solve(
        Projector(FAN, device=device),
        noisy,
        "fista",
        callback=lambda _, __, volume: seen.append(volume.copy()),
        **settings,
    )
    assert error(found, image) < 0.5 * error(Fbp(FAN, device=device)(noisy), image)
    assert len(seen) == 100 and error(seen[0], found) > 0.1
    assert_array_equal(seen[-1], found)
