import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import truth
from radonite import Fbp, Input
from truth import error

SCAN, LINE_INTEGRALS = truth.scan_and_projections("cone", columns_past_middle=1.5)


@pytest.fixture
def scan_file(tmp_path: Path) -> Path:
    np.save(tmp_path / "counts.npy", 100 + 900 * np.exp(-LINE_INTEGRALS))
    (tmp_path / "scan.toml").write_text("""
        version = 1
        data = { projections = "counts.npy", flats = 1000, darks = 100 }
        volume = { shape = [44, 64, 60] }
        [geometry]
        beam = "cone"
        length_unit = "um"
        angles = { start = 0, step = 3 }
        pixel_size = 0.75
        source_to_axis = 100
        source_to_detector = 150
    """)
    return tmp_path / "scan.toml"


def test_a_scan_file_gives_its_geometry_and_data(scan_file: Path) -> None:
    opened = Input(scan_file, center=49)
    assert_allclose(opened.scan.vectors(), SCAN.vectors(), atol=1e-12)
    assert (opened.length_unit_m, opened.energy_kev, opened.propagation_distance_m) == (1e-6, None, 50e-6)
    assert "120 views of 56 rows" in str(opened)
    assert error(opened.read(), LINE_INTEGRALS) < 1e-5
    assert error(Fbp(opened.scan, opened.grid).run(opened.read()), truth.volume()) < 0.02


def test_the_axis_can_be_found_and_the_roll_given(scan_file: Path) -> None:
    with pytest.warns(UserWarning, match="put at column 47.5, but the data has it at 49"):
        assert Input(scan_file).center is None
    assert Input(str(scan_file), center="auto").center == pytest.approx(49, abs=0.1)
    assert Input(scan_file, center=49, detector_roll_degrees=30).scan.vectors()[0, 8] == pytest.approx(0.75 / 2)


def test_faults_name_their_cause(scan_file: Path) -> None:
    with pytest.raises(FileNotFoundError, match="absent.toml"):
        Input(scan_file.with_name("absent.toml"))
    with pytest.raises(ValueError, match="'auto', but is 'middle'"):
        Input(scan_file, center="middle")  # type: ignore[arg-type]
    with pytest.raises(TypeError, match="is a bool"):
        Input(scan_file, center=True)
    scan_file.write_text(scan_file.read_text() + "colour = 1")
    with pytest.raises(ValueError, match="colour"):
        Input(scan_file)


@pytest.mark.skipif("RADONITE_SCANS" not in os.environ, reason="RADONITE_SCANS is not set")
def test_a_measured_tooth_comes_out_as_expected() -> None:
    folder = Path(os.environ["RADONITE_SCANS"]) / "tooth"
    tooth = Input(folder / "tooth.h5")
    assert tooth.center == pytest.approx(295.75, abs=0.75)
    found, expected = Fbp(tooth.scan, tooth.grid).run(tooth.read())[0], np.load(folder / "expected_slice_0.npy")
    middle = np.s_[120:-120, 120:-120]
    assert np.corrcoef(found[middle].ravel(), expected[middle].ravel())[0, 1] > 0.99
