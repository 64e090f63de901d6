import warnings
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from radonite import _native
from radonite._arrays import lend
from radonite._job import Path
from radonite._native import Grid


def write(
    path: Path,
    volume: ArrayLike,
    grid: Grid | None = None,
    *,
    unit: str | None = None,
    bits: Literal[8, 16] | None = None,
    range: tuple[float, float] | Literal["auto"] | None = None,
    pyramid: bool = False,
    overview: bool = False,
    overwrite: bool = False,
) -> None:
    """Writes a volume, or one slice, from host memory in any format that `reconstruct` writes.

    Args:
        grid: Gives the voxels' size and place. Default: voxels of 1 about the origin.
        unit: Of its lengths, such as "mm".
        bits: Writes unsigned integers in place of floats.
        range: The values that become the least and the greatest integer. "auto" clips none.
        pyramid: Makes a .zarr a pyramid of compressed cubes.
        overview: Makes a .png show three middle slices, with a scale bar and a histogram.
    """
    values = np.array(volume, np.float32, copy=None, order="C", ndmin=3)
    if (bits is None) != (range is None):
        raise ValueError("bits and range need each other")
    limits = (float(values.min()), float(values.max())) if isinstance(range, str) and range == "auto" else range
    form = {"unit": unit, "pyramid": pyramid, "overview": overview, "overwrite": overwrite}
    loan = lend("volume", values)
    _native.write(
        path, loan, grid or Grid(values.shape), {**form, "integers": None if bits is None else (bits, limits)}
    )
    if bits is not None and limits is not None:
        _warn_of_clipping(values, float(limits[0]), float(limits[1]), bits)


def _warn_of_clipping(values: NDArray[np.float32], low: float, high: float, bits: int) -> None:
    half_step = (high - low) / (2**bits - 1) / 2
    clipped = sum(np.count_nonzero((part < low - half_step) | (part > high + half_step)) for part in values)
    if clipped:
        warning = UserWarning(f"{clipped} of {values.size} voxels lie outside the range, and were clipped")
        warning.kind = "clipped"  # type: ignore[attr-defined]
        warnings.warn(warning, stacklevel=3)
