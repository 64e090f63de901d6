from typing import Any

import numpy as np
import pytest

import truth
from radonite import Device, Grid, Projector, Scan
from truth import GRID, error, noise

BEAMS = pytest.mark.parametrize("beam", ["parallel", "cone"])


@BEAMS
def test_projections_are_the_line_integrals(device: Device, beam: str) -> None:
    scan, expected = truth.scan_and_projections(beam, views=12)
    for supersampling in [1, 2]:
        projector = Projector(scan, GRID, device=device, detector_supersampling=supersampling)
        assert error(projector.project(truth.volume()), expected) < 0.01


@BEAMS
def test_the_adjoint_is_exact_and_backprojection_is_near_it(device: Device, beam: str) -> None:
    scan, smooth = truth.scan_and_projections(beam, views=60)
    projector = Projector(scan, GRID, device=device, precision="exact")
    x, y = noise(GRID.shape) - np.float32(0.5), noise(scan.shape, 1) - np.float32(0.5)
    image = projector.project(x).astype(float)
    mismatch = np.vdot(image, y) - np.vdot(x.astype(float), projector.adjoint(y))
    assert abs(mismatch) < 1e-6 * np.linalg.norm(image) * np.linalg.norm(y)
    assert error(projector.backproject(smooth), projector.adjoint(smooth)) < 0.03


@pytest.mark.parametrize(("model", "beam"), [("planes", "cone"), ("planes", "parallel"), ("fourier", "parallel")])
def test_each_model_gives_the_line_integrals_and_has_its_adjoint(device: Device, model: Any, beam: str) -> None:
    scan, expected = truth.scan_and_projections(beam, views=12)
    projector = Projector(scan, GRID, device=device, precision="exact", model=model)
    assert projector.model == model
    assert error(projector.project(truth.volume()), expected) < 0.01
    x, y = noise(GRID.shape) - np.float32(0.5), noise(scan.shape, 1) - np.float32(0.5)
    image = projector.project(x).astype(float)
    mismatch = np.vdot(image, y) - np.vdot(x.astype(float), projector.adjoint(y))
    assert abs(mismatch) < 1e-6 * np.linalg.norm(image) * np.linalg.norm(y)


def test_auto_says_what_it_chose_and_a_model_that_cannot_serve_says_why(cpu: Device) -> None:
    scan = Scan("cone", (40, 40), degrees=np.arange(0, 360, 4), source_to_axis=200, source_to_detector=300)
    assert Projector(scan, device=cpu).model == "joseph"
    assert Projector(scan, device=cpu, model="auto").model == "planes"
    with pytest.raises(ValueError, match="needs a parallel beam"):
        Projector(scan, device=cpu, model="fourier")


def test_a_long_projection_is_the_same_in_its_runs(cpu: Device) -> None:
    scan = Scan("cone", (8, 32), degrees=np.arange(200), pixel_size=8, source_to_axis=900, source_to_detector=1000)
    grid, halves = Grid((128, 256, 256)), [range(100), range(100, 200)]
    whole = Projector(scan, grid, device=cpu, precision="exact")
    parts = [Projector(scan.select(views), grid, device=cpu, precision="exact") for views in halves]
    x, y = noise(grid.shape), noise(scan.shape)
    assert error(whole.project(x), np.concatenate([part.project(x) for part in parts])) < 5e-5
    assert error(whole.adjoint(y), parts[0].adjoint(y[:100]) + parts[1].adjoint(y[100:])) < 5e-5


def test_scipy_solves_with_it(device: Device) -> None:
    linalg = pytest.importorskip("scipy.sparse.linalg")
    scan, grid = Scan("parallel", (1, 24), degrees=np.arange(0, 180, 5)), Grid((1, 10, 12))
    operator = Projector(scan, grid, device=device, precision="exact").as_linear_operator()
    matrix = operator @ np.eye(120)
    assert error(operator.T @ np.eye(36 * 24), matrix.T) < 5e-5
    x = noise((120,))
    assert error(linalg.lsqr(operator, matrix @ x, atol=1e-7, btol=1e-7)[0], x) < 1e-3
    with pytest.raises(TypeError, match="complex"):
        operator @ (1j * x)


@pytest.mark.parametrize(
    ("settings", "exception", "cause"),
    [
        ({"precision": "half"}, ValueError, "precision must be one of 'fast', 'exact'"),
        ({"detector_supersampling": 0}, ValueError, "detector supersampling must be 1 to 8"),
        ({"voxel_supersampling": 9}, ValueError, "voxel supersampling must be 1 to 8"),
        ({"device": "gpu"}, ValueError, "device must be 'auto', 'cpu', 'cuda' or 'cuda:N'"),
        ({"device": "cuda:99"}, RuntimeError, "cannot use CUDA device 99"),
    ],
)
def test_bad_settings_are_refused(settings: Any, exception: type[Exception], cause: str) -> None:
    with pytest.raises(exception, match=cause):
        Projector(Scan("parallel", (1, 8), degrees=[0]), **{"device": "cpu", **settings})
