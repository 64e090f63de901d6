from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import truth
from radonite import Device, Fbp, Fourier, Input, Scan, reconstruct
from truth import error

SCAN, LINE_INTEGRALS = truth.scan_and_projections("parallel", columns_past_middle=1.5)


@pytest.fixture(autouse=True)
def in_a_folder_with_a_scan(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    np.save("views.npy", LINE_INTEGRALS)
    Path("scan.toml").write_text("""
        version = 1
        data = { projections = "views.npy", values = "line-integrals" }
        geometry = { beam = "parallel", angles = { start = 0, step = 3 }, pixel_size = 0.5, center = 49 }
        volume = { shape = [44, 64, 60] }
    """)


def test_a_job_gives_the_blobs_and_its_record_gives_them_again(device: Device) -> None:
    reconstruct("scan.toml", "first.h5", device=device, center="auto", slices=slice(10, 30), memory=1 << 30)
    reconstruct("scan.toml", "first.npy", device=device, center="auto", slices=slice(10, 30))
    reconstruct(None, Path("again.npy"), device=device, recipe="first.h5")
    assert error(np.load("again.npy"), truth.volume()[10:30]) < 0.02
    assert_array_equal(np.load("again.npy"), np.load("first.npy"))
    reconstruct(None, "again.npy", device=device, recipe="first.h5", slices=None, overwrite=True)
    assert np.load("again.npy").shape == truth.GRID.shape


@pytest.mark.parametrize(
    "settings",
    [
        {"half_acquisition": "on"},
        {"interpolation": "nearest"},
        {"row_center_shifts": np.linspace(-1, 1, 56)},
        {"field_of_view": True},
        {"box": np.s_[3:40, 10:30, 20:50]},
        {"algorithm": "fourier", "gridding": "hamming-sinc", "oversampling": 2.5, "kernel_width": 5},
        {"algorithm": "fourier", "half_acquisition": "on", "table_length": 20},
    ],
)
def test_a_plan_and_a_job_take_the_same_keywords(device: Device, settings: dict) -> None:
    Path("scan.toml").write_text(Path("scan.toml").read_text().replace("[44, 64, 60]", "[56, 96, 96]"))
    noisy = LINE_INTEGRALS + 0.1 * (truth.noise(SCAN.shape) - 0.5)
    np.save("views.npy", noisy)
    reconstruct("scan.toml", "a.npy", device=device, precision="exact", **settings)
    plan = Fourier if "algorithm" in settings else Fbp
    keywords = {name: value for name, value in settings.items() if name != "algorithm"}
    volume = plan(SCAN, device=device, precision="exact", **keywords).run(noisy)
    assert error(volume, np.load("a.npy")) < 1e-4
    assert error(volume, plan(SCAN, device=device, precision="exact").run(noisy)) > 1e-3


def test_a_mask_keeps_its_own_voxels(device: Device) -> None:
    mask = truth.volume() > 0.01
    volume = Fbp(SCAN, truth.GRID, device=device, mask=mask).run(LINE_INTEGRALS)
    assert error(volume, truth.volume() * mask) < 0.02 and not volume[~mask].any()


def test_a_detector_can_lean_and_swing() -> None:
    scan = Scan("parallel", (4, 4), degrees=[0], detector_tilt_degrees=30)
    assert scan.vectors()[0, 6:] == pytest.approx([1, 0, 0, 0, -0.5, 0.75**0.5])
    scan = Scan("parallel", (4, 4), degrees=[0], detector_yaw_degrees=30)
    assert scan.vectors()[0, 6:] == pytest.approx([0.75**0.5, 0.5, 0, 0, 0, 1])


def test_faults_and_doubts_name_keywords(cpu: Device) -> None:
    for settings, kind, phrase in [
        ({"tv_strength": 2}, ValueError, "no use for tv_strength$"),
        ({"filtre": "hann"}, TypeError, "no setting `filtre`"),
        ({"cutoff": "half"}, TypeError, "^cutoff: "),
        ({"memory": 1000}, MemoryError, r"\(memory\)"),
    ]:
        with pytest.raises(kind, match=phrase):
            reconstruct("scan.toml", "a.npy", device=cpu, **settings)
    with pytest.raises(FileExistsError, match="is an input"):
        reconstruct("scan.toml", "views.npy", device=cpu, overwrite=True)
    with pytest.warns(UserWarning, match="no place for range"):
        reconstruct("scan.toml", "a.npy", device=cpu, bits=8, range=(0, 1))


def test_doubts_have_kinds_and_strict_makes_them_errors(device: Device) -> None:
    spoilt = LINE_INTEGRALS.copy()
    spoilt[7] += 2
    np.save("views.npy", spoilt)
    with pytest.raises(ValueError, match="views 7 are left out"):
        reconstruct("scan.toml", "found.npy", device=device, strict=True)
    with pytest.warns(UserWarning) as doubts:
        reconstruct("scan.toml", "found.npy", device=device)
    assert [doubt.message.kind for doubt in doubts] == ["views-left-out"]
    reconstruct("scan.toml", "dropped.npy", device=device, strict=True, drop_views=[7])
    assert_array_equal(np.load("found.npy"), np.load("dropped.npy"))

    with pytest.raises(ValueError, match="drop_views"):
        Input("scan.toml", strict=True)
    assert_array_equal(Input("scan.toml", views=slice(0, 120, 2), strict=True).read(), LINE_INTEGRALS[::2])


def test_input_makes_up_for_a_drifting_beam() -> None:
    np.save("views.npy", LINE_INTEGRALS + np.linspace(0, 1, len(LINE_INTEGRALS), dtype="f4")[:, None, None])
    assert error(Input("scan.toml", normalize="air", strict=True).read(), LINE_INTEGRALS) < 0.01
