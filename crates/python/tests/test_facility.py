"""Batches, sweeps, calibration, and outputs as other readers see them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import radonite
import truth
from radonite import Grid, Input, reconstruct

SCAN, LINE_INTEGRALS = truth.scan_and_projections("parallel", columns_past_middle=1.5)
FILE = """version = 1
data = { projections = "views.npy", values = "line-integrals" }
geometry = { beam = "parallel", angles = { start = 0, step = 3 }, pixel_size = 0.5, center = 49 }
"""


@pytest.fixture(autouse=True)
def in_a_folder_with_a_scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("views.npy", LINE_INTEGRALS)
    Path("scan.toml").write_text(FILE)


def test_a_batch_goes_on_past_a_damaged_scan(device):
    Path("bad.toml").write_text(FILE.replace("views", "missing"))
    Path("same.toml").write_text(FILE)
    radonite.save_recipe("recipe.toml", filter="hann", region=np.s_[10:80, 20:70])
    shares = []
    with pytest.warns(UserWarning, match="bad.toml: failed"):
        scans = radonite.reconstruct_batch(
            ["scan.toml", "bad.toml", "same.toml"],
            "out/{name}.npy",
            recipe="recipe.toml",
            device=device,
            progress=shares.append,
        )
    assert (
        [scan["status"] for scan in scans] == ["done", "failed", "done"]
        and shares == sorted(shares)
        and shares[-1] == 1
    )
    whole = radonite.Fbp(SCAN, filter="hann", device=device).run(LINE_INTEGRALS)
    assert truth.error(np.load("out/scan.npy"), whole[:, 10:80, 20:70]) < 2e-3
    assert_array_equal(np.load("out/scan.npy"), np.load("out/same.npy"))


def test_what_progress_raises_ends_the_job():
    with pytest.raises(ZeroDivisionError):
        reconstruct("scan.toml", "v.npy", algorithm="sirt", iterations=10**6, device="cpu", progress=lambda _: 1 / 0)
    assert not Path("v.npy").exists()


def test_any_views_and_rows_are_read():
    scan = Input("scan.toml", pixel_size=2)
    assert_array_equal(scan.read([7, 8, 3, -1], slice(20, 23)), LINE_INTEGRALS[[7, 8, 3, -1], 20:23])
    assert_array_equal(scan.read(np.s_[::40]), LINE_INTEGRALS[::40])
    assert scan.grid.voxel_size == (2, 2, 2)
    with pytest.raises(IndexError):
        scan.read([120])
    with pytest.raises(TypeError, match="rings"):
        Input("scan.toml", rings=True)


def test_a_sweep_and_a_calibration_find_the_centre(device):
    trials = radonite.sweep("scan.toml", "center", np.arange(45, 54, 2), device=device)
    assert trials.sharpest == 49 and trials.slices.shape == (5, 96, 96)
    trials.write("sheet.png")
    found = radonite.calibrate("scan.toml", center=45, device=device)
    assert abs(found.found["center"][0] - 49) < 0.1 and "detector_yaw" not in found.found
    found.write("found.toml")
    assert Input("found.toml").scan == found.scan


@pytest.mark.parametrize("bits", [None, 16])
def test_every_level_of_a_pyramid_is_the_mean_of_the_one_before(bits):
    zarr = pytest.importorskip("zarr")
    volume = truth.noise((131, 70, 260))
    form = {"bits": bits, "range": bits and "auto"}
    radonite.write("v.zarr", volume, Grid(volume.shape, (2, 1, 1)), unit="um", pyramid=True, **form)
    store = zarr.open_group("v.zarr", mode="r")
    levels = store.attrs["multiscales"][0]["datasets"]
    assert len(levels) == 4 and store["0"].chunks == (64, 64, 64)
    assert levels[1]["coordinateTransformations"] == [
        {"type": "scale", "scale": [4, 2, 2]},
        {"type": "translation", "translation": [-129, -34, -129]},
    ]
    expected = volume if bits is None else (volume - volume.min()) / np.ptp(volume) * 65535
    for level in levels:
        found = store[level["path"]][:]
        assert_allclose(found, expected, 0, 0.52 if bits else 1e-6)
        padded = np.pad(found.astype(float), [(0, side % 2) for side in found.shape], "edge")
        expected = sum(padded[z::2, y::2, x::2] for z, y, x in np.ndindex(2, 2, 2)) / 8


def test_a_jobs_pyramid_in_slabs_is_its_volume(device):
    zarr = pytest.importorskip("zarr")
    Path("scan.toml").write_text(FILE + "volume = { shape = [150, 80, 80], voxel_size = 0.15 }")
    for name, settings in [("v.npy", {}), ("v.zarr", {"pyramid": True, "memory": None if device.is_gpu else 5 << 20})]:
        reconstruct("scan.toml", name, device=device, **settings)
    assert truth.error(zarr.open_group("v.zarr", mode="r")["0"][:], np.load("v.npy")) < 1e-5


def test_raw_files_and_their_headers():
    volume, grid = truth.noise((3, 4, 5)), Grid((3, 4, 5), (30, 20, 10))
    radonite.write("v.raw", volume, grid, unit="um")
    assert_array_equal(np.fromfile("v.raw", "<f4").reshape(3, 4, 5), volume)
    assert {"size = 5 4 3", "resolution = 0.01 0.02 0.03", "Name = v.raw"} <= set(
        Path("v.vgi").read_text().splitlines()
    )
    nrrd = pytest.importorskip("nrrd")
    radonite.write("v.nrrd", volume, grid, unit="um")
    values, header = nrrd.read("v.nrrd", index_order="C")
    assert_array_equal(values, volume)
    assert_array_equal(header["space directions"], np.diag([10, 20, 30]))
    assert json.loads(header["radonite"])["length_unit"] == "um"


def test_a_single_slice_of_integers_keeps_its_calibration_and_clipping_is_told():
    tifffile = pytest.importorskip("tifffile")
    with pytest.warns(UserWarning, match="1 of 4 voxels"):
        radonite.write("one.tif", [[0.0, 0.5], [1.0, 3.0]], bits=16, range=(-1, 2))
    with tifffile.TiffFile("one.tif") as tiff:
        metadata = tiff.imagej_metadata
        assert_allclose(metadata["c0"] + metadata["c1"] * tiff.asarray(), [[[0, 0.5], [1, 2]]], atol=1e-4)


def test_the_package_runs_the_command():
    def run(*words):
        return subprocess.run([sys.executable, "-m", "radonite", *words], capture_output=True, text=True, check=False)

    assert json.loads(run("info", "scan.toml", "--json").stdout)["views"] == 120
    assert (run("info", "missing.toml").returncode, run("nonsense").returncode) == (1, 2)
