"""The converter against closed forms, and Radonite against ASTRA itself. `pytest -s` shows the differences."""

from typing import Any

import numpy as np
import pytest

import truth
from radonite import Device, Fbp, Grid, Phantom, Projector, Scan, from_astra
from truth import error, noise

RADIANS = np.arange(180) * 2 * np.pi / 180
DETECTOR = (64, 112)
# Off the origin, and of another size along each axis.
WINDOW = {"MinX": -15, "MaxX": 17, "MinY": -16, "MaxY": 14, "MinZ": -10, "MaxZ": 12}
VOLUME = {
    "GridSliceCount": 44,
    "GridRowCount": 60,
    "GridColCount": 64,
    "option": {f"Window{name}": float(edge) for name, edge in WINDOW.items()},
}
GRID = Grid((44, 60, 64), 0.5, (1, -1, 1))
BEAMS = pytest.mark.parametrize("beam", ["parallel", "cone"])


@pytest.fixture
def astra() -> Any:
    return pytest.importorskip("astra")


def vector_geometry(beam: str, wobble: float) -> dict[str, Any]:
    """A circle with the axis off the middle. A wobble moves every vector of every view."""
    vectors = truth.circle(beam, RADIANS, 0.7 if beam == "cone" else 0.45, columns_past_middle=1.25)
    sizes = np.repeat([2 if beam == "cone" else 0.1, 1, 0.02, 0.02], 3)
    vectors += wobble * sizes * np.random.default_rng(0).uniform(-1, 1, vectors.shape)
    kind = "cone_vec" if beam == "cone" else "parallel3d_vec"
    return {"type": kind, "DetectorRowCount": DETECTOR[0], "DetectorColCount": DETECTOR[1], "Vectors": vectors}


def swapped(projections: Any) -> Any:
    return np.ascontiguousarray(projections.swapaxes(0, 1), np.float32)


def run(astra: Any, algorithm: str, geometry: Any, projections: Any, volume: Any, grid: Any = VOLUME) -> Any:
    """Runs one of ASTRA's algorithms, and returns what it wrote in Radonite's order of axes."""
    ids = astra.data3d.create("-sino", geometry, swapped(projections)), astra.data3d.create("-vol", grid, volume)
    is_forward = algorithm == "FP3D_CUDA"
    volume_key = "VolumeDataId" if is_forward else "ReconstructionDataId"
    astra.algorithm.run(astra.algorithm.create({"type": algorithm, "ProjectionDataId": ids[0], volume_key: ids[1]}))
    result = swapped(astra.data3d.get(ids[0])) if is_forward else astra.data3d.get(ids[1])
    astra.clear()
    return result


def difference(what: str, ours: Any, theirs: Any) -> float:
    scale = np.vdot(ours.astype(float), theirs) / np.vdot(theirs.astype(float), theirs)
    print(f"\n{what}: relative L2 {error(ours, theirs):.1e}, best scale {scale:.5f}")
    return error(ours, theirs)


@BEAMS
def test_converted_vectors_give_the_true_line_integrals(cpu: Device, beam: str) -> None:
    geometry = vector_geometry(beam, wobble=1)
    scan, grid = from_astra(geometry, VOLUME)
    assert grid == GRID
    expected = truth.projections(beam, DETECTOR, geometry["Vectors"])
    assert error(Projector(scan, grid, device=cpu).project(truth.volume(GRID)), expected) < 0.01


def test_a_converted_circle_keeps_its_distances_and_spacings() -> None:
    cone = {"type": "cone", "DetectorRowCount": 4, "DetectorColCount": 9, "ProjectionAngles": RADIANS}
    cone |= {"DetectorSpacingX": 2, "DetectorSpacingY": 3, "DistanceOriginSource": 100, "DistanceOriginDetector": 50}
    scan, _ = from_astra(cone, VOLUME)
    assert scan.shape == (180, 4, 9)
    np.testing.assert_allclose(scan.vectors(), truth.circle("cone", RADIANS, 2) * ([1] * 11 + [1.5]), atol=1e-12)


@pytest.mark.parametrize(
    ("scan", "volume", "cause"),
    [
        ({"type": "sparse_matrix"}, VOLUME, "'sparse_matrix' has no counterpart"),
        ({"type": "parallel"}, VOLUME, "needs a 2D volume geometry"),
        ({"type": "cone_vec", "Vectors": np.ones((5, 6))}, VOLUME, "needs 12 numbers per view"),
        (VOLUME, {"type": "cone"}, "lacks 'type'; give the projection geometry, then"),
    ],
)
def test_what_cannot_be_converted_is_refused(scan: Any, volume: Any, cause: str) -> None:
    with pytest.raises(ValueError, match=cause):
        from_astra(scan, volume)


@pytest.mark.parametrize("as_vectors", [False, True])
@pytest.mark.parametrize(("kind", "distances"), [("parallel", ()), ("fanflat", (100, 50))])
def test_2d_arrays_are_astras_the_same_way_up(astra: Any, kind: str, distances: Any, as_vectors: bool) -> None:
    geometry = astra.create_proj_geom(kind, 0.2, 336, RADIANS, *distances)
    geometry = astra.geom_postalignment(geometry, 2.5) if as_vectors else geometry
    image_geometry, image = astra.create_vol_geom(60, 64, -15, 17, -16, 14), truth.volume(GRID)[22]
    theirs = astra.OpTomo(astra.create_projector("line_fanflat" if distances else "linear", geometry, image_geometry))
    ours = Projector(*from_astra(geometry, image_geometry), device="cpu", precision="exact")
    sinogram = theirs.FP(image)
    # ASTRA's fan on the CPU does not interpolate. Narrow pixels keep the pattern that this makes faint.
    tolerance = 0.02 if distances else 1e-4
    assert difference(f"2D {kind}", ours.project(image[None])[:, 0], sinogram) < tolerance
    assert difference(f"2D {kind} adjoint", ours.adjoint(sinogram[:, None])[0], theirs.BP(sinogram)) < tolerance
    assert difference(f"2D {kind} back", ours.backproject(sinogram[:, None])[0], theirs.BP(sinogram)) < 0.02


@BEAMS
@pytest.mark.parametrize("wobble", [0, 1])
@pytest.mark.parametrize("precision", ["exact", "fast"])
def test_projection_agrees_with_astra(astra: Any, gpu: Device, beam: str, wobble: int, precision: Any) -> None:
    geometry, volume = vector_geometry(beam, wobble), noise(GRID.shape)
    ours = Projector(*from_astra(geometry, VOLUME), device=gpu, precision=precision).project(volume)
    theirs = run(astra, "FP3D_CUDA", geometry, 0 * ours, volume)
    assert difference(f"forward, {beam}, wobble {wobble}, {precision}", ours, theirs) < 5e-3
    # Near a diagonal, each of Radonite's rays picks the axis that it steps along, and ASTRA's share their view's.
    square_on = np.abs(np.degrees(RADIANS) % 90 - 45) > 20
    assert difference("away from the diagonals", ours[square_on], theirs[square_on]) < 1e-3


@BEAMS
@pytest.mark.parametrize("wobble", [0, 1])
@pytest.mark.parametrize("precision", ["exact", "fast"])
def test_backprojection_agrees_with_astra(astra: Any, gpu: Device, beam: str, wobble: int, precision: Any) -> None:
    geometry, projections = vector_geometry(beam, wobble), noise((len(RADIANS), *DETECTOR))
    ours = Projector(*from_astra(geometry, VOLUME), device=gpu, precision=precision).backproject(projections)
    label = f"back, {beam}, wobble {wobble}, {precision}"
    difference(f"{label}, as it is", ours, run(astra, "BP3D_CUDA", geometry, projections, 0))
    # A pixel that its ray meets aslant has a narrower beam. The true transpose allows for that, and ASTRA does not.
    vectors = geometry["Vectors"]
    normals = np.cross(vectors[:, 6:9], vectors[:, 9:])[:, None, None]
    cosines = np.abs((truth.rays(beam, DETECTOR, vectors)[1] * normals).sum(-1)) / np.linalg.norm(normals, axis=-1)
    assert difference(label, ours, run(astra, "BP3D_CUDA", geometry, projections / cosines, 0)) < 5e-4


@pytest.mark.parametrize("precision", ["exact", "fast"])
@pytest.mark.parametrize("y", [0, -1])
def test_fdk_agrees_with_astra(astra: Any, gpu: Device, precision: Any, y: int) -> None:
    geometry = vector_geometry("cone", wobble=0)
    volume_geometry = astra.create_vol_geom(60, 64, 44, -16, 16, y - 15, y + 15, -11, 11)
    scan, grid = from_astra(geometry, volume_geometry)
    projections = Projector(scan, grid, device=gpu).project(Phantom.shepp_logan(11).sample(grid))
    ours = Fbp(scan, grid, device=gpu, precision=precision, padding="zero").run(projections)
    theirs = run(astra, "FDK_CUDA", geometry, projections, 0, volume_geometry)
    difference(f"FDK, middle at y = {y}, {precision}, as it is", ours, theirs)
    # ASTRA measures the source's distance, in the first view, to the middle of the volume rather than to the axis.
    assert difference("with that distance mended", ours, theirs * (100 + y) / 100) < 5e-3


@pytest.mark.parametrize("radius", [150, 90])
def test_a_curved_detector_agrees_with_astra(astra, gpu, radius):
    vectors = np.column_stack([truth.circle("cone", RADIANS, 0.75, 2.5), np.full(len(RADIANS), radius)])
    geometry, volume = astra.create_proj_geom("cyl_cone_vec", *DETECTOR, vectors), truth.volume(GRID)
    scan, grid = from_astra(geometry, VOLUME)
    ours = Projector(scan, grid, device=gpu, precision="exact").project(volume)
    theirs = run(astra, "FP3D_CUDA", geometry, 0 * ours, volume)
    flat = Projector(Scan.from_vectors("cone", DETECTOR, vectors[:, :12]), grid, device=gpu).project(volume)
    assert difference(f"radius {radius}", ours, theirs) < min(2e-3, 0.3 * difference("taken as flat", flat, theirs))
