"""Opens Radonite's outputs with the readers that users have, and checks their values and metadata.

cargo run -p radonite-io --example write_outputs -- FOLDER
python .ci/check_outputs.py FOLDER
"""

import json
import sys
from pathlib import Path
from typing import Any

import h5py  # type: ignore[import-untyped]
import numpy as np
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from numpy.typing import NDArray

VOLUME = (np.arange(4 * 6 * 7).reshape(4, 6, 7) / 8 - 2).astype(np.float32)
VOXEL_SIZE = [0.02, 0.005, 0.0025]
OPTIONS = [["filter", "hann"], ["input", 'C:\\a "b"\nimages=1 <é&😀>\0.toml']]
LOW, HIGH = -1.0, 16.0


def step(depth: str) -> float:
    return (HIGH - LOW) / ((1 << int(depth)) - 1)


def check_values(found: NDArray[Any], depth: str) -> None:
    if depth == "float":
        assert_array_equal(found, VOLUME, strict=True)
    else:
        assert found.dtype == f"uint{depth}"
        restored = LOW + found * step(depth)
        assert_allclose(restored, VOLUME.clip(LOW, HIGH), 0, 0.5001 * step(depth))


def check_record(record: Any, depth: str) -> None:
    assert record["software"].startswith("Radonite ")
    assert record["options"] == OPTIONS
    assert (record["voxel_size"], record["length_unit"]) == (VOXEL_SIZE, "mm")
    assert record["center_xyz"] == [1, 2, 3]
    assert record["range"] == (None if depth == "float" else [LOW, HIGH])


def check_resolution(tiff: tifffile.TiffFile, units_per_mm: float) -> None:
    sizes = [1 / pixels / units_per_mm for pixels in tiff.pages.first.resolution]
    assert_allclose(sizes, [VOXEL_SIZE[2], VOXEL_SIZE[1]], 1e-8)


def read_imagej(path: Path, depth: str) -> NDArray[Any]:
    with tifffile.TiffFile(path) as tiff:
        metadata = tiff.imagej_metadata
        assert metadata is not None
        assert (metadata["spacing"], metadata["unit"]) == (VOXEL_SIZE[0], "mm")
        assert metadata["images"] == len(tiff.pages)
        if depth != "float":
            assert_allclose([metadata["c0"], metadata["c1"]], [LOW, step(depth)])
        check_resolution(tiff, 1)
        check_record(json.loads(metadata["radonite"]), depth)
        return tiff.asarray()


def check_tiffs(folder: Path, depth: str) -> None:
    check_values(read_imagej(folder / f"{depth}.tif", depth), depth)
    files = sorted((folder / depth).iterdir())
    assert [file.name for file in files] == [f"z_{z:03}.tif" for z in range(4)]
    check_values(np.stack([read_imagej(file, depth) for file in files]), depth)


def check_single_slice(path: Path) -> None:
    with tifffile.TiffFile(path) as tiff:
        assert_array_equal(tiff.asarray(), VOLUME[:1], strict=True)
        assert tiff.pages.first.resolutionunit == tifffile.RESUNIT.CENTIMETER
        check_resolution(tiff, 0.1)
        check_record(json.loads(tiff.pages.first.description), "float")


def check_big_tiff(path: Path) -> None:
    with tifffile.TiffFile(path) as tiff:
        assert tiff.is_bigtiff
        assert tiff.series[0].shape == (1100, 1024, 1024)
        assert (tiff.pages[1099].asarray() == 1.5).all()
        assert (tiff.pages[1098].asarray() == 0).all()
        check_resolution(tiff, 1)


def check_hdf5(path: Path, depth: str) -> None:
    # Opened for writing too, since users add datasets of their own.
    with h5py.File(path, "r+") as file:
        file.require_dataset("notes", (3,), "f4")[:] = 1
    with h5py.File(path) as file:
        volume = file["volume"]
        check_values(volume[()], depth)
        check_record(json.loads(file["radonite"][()]), depth)
        assert_array_equal(volume.attrs["voxel_size"], VOXEL_SIZE)
        assert_allclose(volume.attrs["element_size_um"], [20, 5, 2.5])
        assert volume.attrs["length_unit"] == b"mm"
        if depth != "float":
            scale = [volume.attrs["add_offset"], volume.attrs["scale_factor"]]
            assert_allclose(scale, [LOW, step(depth)])


def check_zarr(path: Path, depth: str) -> None:
    attributes: Any = zarr.open_group(path, mode="r").attrs.asdict()
    (image,) = attributes["multiscales"]
    (level,) = image["datasets"]
    assert image["version"] == "0.4"
    axes = [{"name": name, "type": "space", "unit": "millimeter"} for name in "zyx"]
    assert image["axes"] == axes
    scale, shift = level["coordinateTransformations"]
    assert (scale, shift["type"]) == ({"type": "scale", "scale": VOXEL_SIZE}, "translation")
    assert_allclose(shift["translation"], [2.97, 1.9875, 0.9925])
    check_values(np.asarray(zarr.open_array(path / level["path"], mode="r")), depth)
    check_record(attributes["radonite"], depth)


def check_vol(path: Path) -> None:
    title, *lines, record = Path(f"{path}.info").read_text("ascii").splitlines()
    assert title == "! PyHST_SLAVE VOLUME INFO FILE"
    info = dict(line.split(" = ") for line in lines)
    assert (info["BYTEORDER"], float(info["voxelSize"])) == ("LOWBYTEFIRST", 2.5)
    shape = [int(info[f"NUM_{axis}"]) for axis in "ZYX"]
    check_values(np.fromfile(path, "<f4").reshape(shape), "float")
    check_record(json.loads(record.removeprefix("! radonite ")), "float")


def main(folder: Path) -> None:
    for depth in ["float", "8", "16"]:
        check_values(np.load(folder / f"{depth}.npy"), depth)
        check_tiffs(folder, depth)
        check_hdf5(folder / f"{depth}.h5", depth)
        check_zarr(folder / f"{depth}.zarr", depth)
    check_vol(folder / "float.vol")
    check_single_slice(folder / "one.tif")
    check_big_tiff(folder / "big.tif.partial" / "result")
    print("every output opens with the right values and metadata")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
