"""TIFF files from another writer, which also judges the lossy ones."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpy.typing import NDArray

from radonite import Input

tifffile = pytest.importorskip("tifffile")
pytest.importorskip("imagecodecs")
# Noise is no scan, and the checks say so.
pytestmark = pytest.mark.filterwarnings("ignore:air reads", "ignore:the sample is wider")

LAYOUTS: list[dict[str, Any]] = [
    {},
    {"rowsperstrip": 8},
    {"tile": (16, 32)},
    {"byteorder": ">", "rowsperstrip": 16, "photometric": "miniswhite"},
]
SCAN_FILE = """
    version = 1
    data = { projections = "views.tif", values = "line-integrals" }
    geometry = { beam = "parallel", angles = { start = 0, step = 90 } }
"""


def frames(dtype: str, bits: int) -> NDArray[Any]:
    """Noise over all the bits, beside a blank part that makes runs."""
    values = np.random.default_rng(1).uniform(0 if dtype[0] == "u" else -0.5, 0.5, (2, 37, 45))
    values[:, 20:, 10:40] = 0.25
    return (values * 2.0 ** (bits + (dtype[0] == "u"))).astype(dtype)


def write_and_read(folder: Path, values: NDArray[Any], **settings: Any) -> NDArray[np.float32]:
    tifffile.imwrite(folder / "views.tif", values, **{"photometric": "minisblack", **settings})
    (folder / "scan.toml").write_text(SCAN_FILE)
    return Input(folder / "scan.toml").read()


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "lzma", "zstd"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "u4", "i8", "f2", "f4", "f8"])
def test_every_type_layout_and_predictor(tmp_path: Path, compression: str | None, dtype: str) -> None:
    values = frames(dtype, 10 if dtype[0] == "f" else 8 * int(dtype[1]))
    for layout in LAYOUTS:
        for predictor in [False] if compression is None or dtype == "i8" else [False, True]:
            found = write_and_read(tmp_path, values, compression=compression, predictor=predictor, **layout)
            assert_array_equal(found, values.astype(np.float32), f"{layout}, {predictor}")


@pytest.mark.parametrize("bits", [8, 12, 16])
@pytest.mark.parametrize("reversible", [True, False])
def test_jpeg_2000(tmp_path: Path, bits: int, reversible: bool) -> None:
    values = frames("u1" if bits == 8 else "u2", bits)
    for layout in LAYOUTS:
        settings = {"bitspersample": bits, "reversible": reversible}
        # In a big-endian file, tifffile swaps the bytes before the codec sees them, and cannot read them back itself.
        layout = {**layout, "byteorder": "<"}
        found = write_and_read(tmp_path, values, compression="jpeg2000", compressionargs=settings, **layout)
        lost_by_openjpeg = np.abs(tifffile.imread(tmp_path / "views.tif") - values.astype(float)).max()
        assert_allclose(found, values, 0, 0 if reversible else lost_by_openjpeg + 1)
    with (
        pytest.raises(ValueError, match="only with unsigned pixels"),
        pytest.warns(UserWarning, match="not be checked"),
    ):
        write_and_read(tmp_path, frames("i2", 16), compression="jpeg2000")


def test_jpeg(tmp_path: Path) -> None:
    for layout in LAYOUTS:
        found = write_and_read(tmp_path, frames("u1", 8), compression="jpeg", **layout)
        assert_allclose(found, tifffile.imread(tmp_path / "views.tif"), 0, 1)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("compression", ["lzw", "zlib", "packbits", "lzma", "zstd", "jpeg", "jpeg2000"])
def test_a_damaged_strip_gives_pixels_or_an_error_that_names_the_file(tmp_path: Path, compression: str) -> None:
    path, random, refusals = tmp_path / "views.tif", np.random.default_rng(2), 0
    clean = write_and_read(tmp_path, frames("u1", 8), compression=compression)
    with tifffile.TiffFile(path) as tiff:
        (start,), (size,) = tiff.pages.first.dataoffsets, tiff.pages.first.databytecounts
    whole = path.read_bytes()
    for trial in range(200):
        damaged = bytearray(whole)
        damaged[start + (trial if trial < 150 else random.integers(size))] = random.integers(256)
        path.write_bytes(damaged)
        try:
            found = Input(tmp_path / "scan.toml").read()
        except ValueError as error:
            assert "views.tif" in str(error)
            refusals += 1
        else:
            assert found.shape == clean.shape
            assert compression != "zlib" or (found == clean).all(), "Deflate has a checksum"
    assert refusals > 0
