import pickle
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose

import truth
from radonite import Device, Paganin, correct, find_center
from truth import error, noise

SCAN, CLEAN = truth.scan_and_projections("parallel")


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_counts_become_line_integrals(device: Device, dtype: Any) -> None:
    flats = 40000 + 9000 * noise((3, *SCAN.shape[1:]))
    counts = (100 + (flats.mean(0) - 100) * np.exp(-CLEAN)).round().astype(dtype)
    counts[5, 20, 30] = 0
    corrected = correct(counts, SCAN, flat=flats, dark=100, device=device)
    assert corrected.repaired == 1
    assert error(corrected.projections, CLEAN) < 1e-3


def test_binning_changes_the_scan_too(device: Device) -> None:
    corrected = correct(CLEAN, SCAN, bin=(2, 4), beam_hardening=[1, 0.5], device=device)
    binned = CLEAN.reshape(120, 28, 2, 24, 4).mean((2, 4))
    assert error(corrected.projections, binned + 0.5 * binned**2) < 1e-5
    assert_allclose(corrected.scan.vectors()[0, 6:], [2, 0, 0, 0, 0, 1])
    assert correct(CLEAN, SCAN, bin=2, device=device).scan.shape == (120, 28, 48)


def test_zingers_and_stripes_are_removed(device: Device) -> None:
    spoiled = CLEAN.copy()
    spoiled[7, 30, 40] -= 2
    assert error(correct(spoiled, SCAN, zingers=0.5, device=device).projections, CLEAN) < 1e-3
    spoiled = CLEAN + np.float32(0.1) * (np.arange(96) == 20).astype(np.float32)
    assert error(correct(spoiled, SCAN, rings=True, device=device).projections, CLEAN) < 0.2 * error(spoiled, CLEAN)


def test_paganin_undoes_propagation(device: Device) -> None:
    paganin = Paganin(energy_kev=20, propagation_distance_m=0.01, delta_over_beta=100, length_unit_m=1e-6)
    assert b"_corrections" not in pickle.dumps(paganin)
    squared_pixels = 1.23984198e-9 / 20 * 0.01 * 100 / (4 * np.pi) / 0.5e-6**2
    padded = np.pad(np.exp(-CLEAN.astype(float)), [(0, 0), (1, 1), (1, 1)], "edge")
    laplacian = np.diff(padded, 2, 1)[:, :, 1:-1] + np.diff(padded, 2, 2)[:, 1:-1]
    fringed = -np.log(padded[:, 1:-1, 1:-1] - squared_pixels * laplacian).astype(np.float32)
    assert error(fringed, CLEAN) > 0.3
    assert error(correct(fringed, SCAN, paganin=paganin, device=device).projections, CLEAN) < 0.01


@pytest.mark.parametrize("beam", ["parallel", "cone"])
def test_the_axis_is_found(beam: str) -> None:
    _, projections = truth.scan_and_projections(beam, columns_past_middle=3.25)
    scan, _ = truth.scan_and_projections(beam)
    assert find_center(projections, scan).column == pytest.approx(47.5 + 3.25, abs=0.1)


@pytest.mark.parametrize(
    ("frames", "settings", "exception", "cause"),
    [
        (CLEAN.astype(np.int32), {}, TypeError, "frames must be float32 or uint16, but is int32"),
        (CLEAN[1:], {}, ValueError, "shape of frames"),
        (CLEAN, {"bin": -1}, OverflowError, "^bin: "),
        (CLEAN, {"zingers": "yes"}, TypeError, "^zingers: "),
        (CLEAN, {"dark": 1}, ValueError, "a dark has no use without a flat"),
        (CLEAN, {"flat": np.ones(96)}, ValueError, "flat must be a number, or one or more frames"),
        (CLEAN, {"flat": 1, "dark": 2}, ValueError, "not brighter than the dark"),
    ],
)
def test_bad_input_is_refused(frames: Any, settings: Any, exception: type[Exception], cause: str) -> None:
    with pytest.raises(exception, match=cause):
        correct(frames, SCAN, device="cpu", **settings)
