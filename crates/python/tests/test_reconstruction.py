import runpy
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import truth
from radonite import Device, Fbp, Fourier, Grid, Projector, Scan, solve
from truth import GRID, error, noise

SMALL = Grid((22, 32, 30))


@pytest.mark.parametrize(("method", "beam"), [(Fbp, "parallel"), (Fbp, "cone"), (Fourier, "parallel")])
def test_direct_methods_give_the_attenuation(device: Device, method: type[Fbp], beam: str) -> None:
    scan, projections = truth.scan_and_projections(beam)
    assert error(method(scan, GRID, device=device).run(projections), truth.volume()) < 0.02


@pytest.mark.parametrize("method", [Fbp, Fourier])
def test_the_filter_is_the_one_asked_for(cpu: Device, method: type[Fbp]) -> None:
    scan = Scan("parallel", (1, 64), degrees=np.arange(180))

    def middle(projections: truth.Floats, **settings: Any) -> truth.Floats:
        return method(scan, device=cpu, **settings).run(projections)[0, 16:48, 16:48]

    rough, even = noise(scan.shape), np.ones(scan.shape, np.float32)
    assert middle(rough, filter="hann").std() < 0.6 * middle(rough).std()
    assert middle(rough, cutoff=0.3).std() < 0.6 * middle(rough).std()
    # An even row that ends at r = 32 is the projection of 1 / (π √(r² − s²)). Edge padding moves that end away.
    assert middle(even, padding="zero")[16, 16] == pytest.approx(1 / (32 * np.pi), rel=0.05)
    assert abs(middle(even)[16, 16]) < 0.6 / (32 * np.pi)


def test_direct_methods_say_what_is_wrong() -> None:
    short = Scan("cone", (1, 8), degrees=np.arange(90), source_to_axis=50, source_to_detector=90)
    with pytest.warns(UserWarning, match="the arc is short") as warnings:
        Fbp(short, device="cpu")
    assert warnings[0].filename == __file__
    with pytest.raises(ValueError, match="needs a parallel beam"):
        Fourier(short, device="cpu")
    with pytest.raises(ValueError, match="filter must be one of 'ramp'"):
        Fbp(short, device="cpu", filter="sharp")  # type: ignore[arg-type]
    with pytest.raises(MemoryError, match="not enough memory for"):
        Fbp(short, device=Device("cpu", memory_budget=100))


@pytest.fixture
def problem(device: Device) -> tuple[Projector, truth.Floats]:
    vectors = truth.circle("cone", np.arange(30) * 2 * np.pi / 30, 1.5)
    scan = Scan.from_vectors("cone", (28, 48), vectors)
    return Projector(scan, SMALL, device=device), truth.projections("cone", (28, 48), vectors)


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("sirt", {"iterations": 60, "relaxation": 1.5}),
        ("os-sart", {"iterations": 10}),
        ("mbir", {}),
        ("cgls", {"iterations": 10}),
        ("mlem", {"iterations": 10, "subsets": 5}),
        ("tv", {"iterations": 40, "tv_strength": 0.1}),
    ],
)
def test_solvers_find_the_attenuation(problem: tuple[Projector, truth.Floats], algorithm: Any, settings: Any) -> None:
    assert error(solve(*problem, algorithm, **settings), truth.volume(SMALL)) < 0.06


def test_constraints_and_weights_are_kept(problem: tuple[Projector, truth.Floats]) -> None:
    projections = problem[1]
    mask = np.ones(SMALL.shape, np.float32)
    mask[:, :, 20:] = 0
    volume = solve(*problem, "sirt", iterations=20, bounds=(0, 0.02), mask=mask)
    assert (volume.min(), volume.max(), volume[:, :, 20:].max()) == (0, np.float32(0.02), 0)

    weights = np.ones_like(projections)
    projections[3], weights[3] = 50, 0
    assert error(solve(*problem, "cgls", iterations=10, weights=weights), truth.volume(SMALL)) < 0.06


def test_a_run_reports_stops_and_goes_on(problem: tuple[Projector, truth.Floats]) -> None:
    seen: dict[int, float] = {}
    volume = solve(*problem, "sirt", iterations=99, tolerance=0.2, callback=seen.__setitem__)
    steps = len(seen)
    assert list(seen) == list(range(1, steps + 1))
    assert seen[steps] < 0.2 <= seen[steps - 1]
    solve(*problem, "sirt", iterations=2, start=volume, out=volume)
    assert error(volume, solve(*problem, "sirt", iterations=steps + 2)) < 1e-3
    with pytest.raises(ZeroDivisionError):
        solve(*problem, "sirt", iterations=10**9, callback=lambda step, _: 1 / (step - 3))


@pytest.mark.parametrize(
    ("algorithm", "settings", "cause"),
    [
        ("art", {}, "algorithm must be one of 'sirt'"),
        ("sirt", {"subsets": 2}, "sirt has no use for subsets"),
        ("cgls", {"relaxation": 1}, "cgls has no use for relaxation"),
        ("mlem", {"tv_strength": 1}, "mlem has no use for tv_strength"),
        ("cgls", {"bounds": (0, 1)}, "CGLS cannot keep bounds"),
        ("sirt", {"iterations": 0}, "iterations must be at least 1"),
        ("sirt", {"mask": noise((2, 2, 2))}, "shape of mask"),
        ("sirt", {"start": np.full(SMALL.shape, np.nan, np.float32)}, "starting volume must be finite"),
    ],
)
def test_bad_settings_are_refused(
    problem: tuple[Projector, truth.Floats], algorithm: Any, settings: Any, cause: str
) -> None:
    with pytest.raises(ValueError, match=cause):
        solve(*problem, algorithm, **{"iterations": 1, **settings})


def test_the_quickstart_finds_the_head() -> None:
    names = runpy.run_path(str(Path(__file__).parents[3] / "examples/python/quickstart.py"))
    fdk, sart = (error(volume, names["head"]) for volume in names["volumes"].values())
    assert sart < fdk < 0.4


def test_mbir_logs_its_choice_and_takes_its_settings(device, caplog):
    scan = Scan("parallel", (1, 48), degrees=np.arange(0, 180, 3))
    chords = 0.08 * np.sqrt(np.maximum(400 - (np.arange(48) - 23.5) ** 2, 0))
    noisy = (chords + np.random.default_rng(0).normal(0, 0.05, scan.shape)).astype(np.float32)
    projector = Projector(scan, device=device)
    with caplog.at_level("INFO", "radonite"):
        usual = solve(projector, noisy, "mbir")[0, 14:34, 14:34]
    assert "noise" in caplog.messages[0] and "settled" in caplog.messages[1]
    assert usual.mean() == pytest.approx(0.04, rel=0.03)
    assert solve(projector, noisy, "mbir", strength=0.1)[0, 14:34, 14:34].std() > 2 * usual.std()
    noisy[::7, 0, 20] -= 3
    assert solve(projector, noisy, "mbir", robust=True, ring_offsets=True)[0, 14:34, 14:34].std() < 2 * usual.std()
    with pytest.raises(ValueError, match="no use for"):
        solve(projector, noisy, "tv", robust=True)
