from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from radonite import _native
from radonite._arrays import Array, apply
from radonite._native import Device, Grid, Scan
from radonite._plan import Plan, Precision

Window = Literal["ramp", "shepp-logan", "cosine", "hamming", "hann", "parzen"]
Padding = Literal["edge", "zero"]
HalfAcquisition = Literal["auto", "on", "off"]


class _Direct(Plan):
    _plan: _native.Direct

    def run(self, projections: Array, *, out: Array | None = None) -> Array:
        """The volume, of the projections' library and on their device, unless `out` is given to hold it."""
        return apply(self._plan.run, "projections", projections, self.grid.shape, out)


class Fbp(_Direct):
    """Filtered backprojection, which on a cone beam is FDK."""

    def __init__(
        self,
        scan: Scan,
        grid: Grid | None = None,
        *,
        device: Device | str = "auto",
        precision: Precision = "fast",
        filter: Window = "ramp",
        cutoff: float = 1.0,
        padding: Padding = "edge",
        half_acquisition: HalfAcquisition = "auto",
        row_center_shifts: ArrayLike | None = None,
        interpolation: Literal["linear", "nearest", "oversampled-nearest"] = "linear",
        field_of_view: bool = False,
        box: Sequence[slice] | None = None,
        mask: ArrayLike | None = None,
    ) -> None:
        """Plans once, for any number of runs.

        Args:
            grid: Default: the scan's.
            cutoff: The share of the pixels' highest frequency that is kept.
            padding: What a row is taken to hold beyond its ends.
            half_acquisition: Whether to blend the band that a full turn on an offset detector measures twice.
            row_center_shifts: For each row of a parallel beam, the columns by which its axis lies past the centre.
            interpolation: How to read between the columns of a parallel beam.
            field_of_view: Computes only the cylinder whose every line is measured. The rest is zero.
            box: Computes only these voxels, as in `numpy.s_[:, 10:50, 10:50]`.
            mask: Computes only the voxels that are not zero here, in host memory. One slice stands for all.
        """
        super().__init__(scan, grid, device)
        settings: dict[str, object] = {
            "precision": precision,
            "filter": filter,
            "cutoff": cutoff,
            "padding": padding,
            "half_acquisition": half_acquisition,
            "row_center_shifts": row_center_shifts,
            "interpolation": interpolation,
            "field_of_view": field_of_view,
            "box": None if box is None else _with_ends(box, self.grid.shape),
        }
        self._plan = _native.Direct(self.device, scan, self.grid, settings, None if mask is None else _as_mask(mask))


class Fourier(_Direct):
    """Direct Fourier inversion of a parallel beam: the values of `Fbp`, in n² log n for a slice rather than n³."""

    def __init__(
        self,
        scan: Scan,
        grid: Grid | None = None,
        *,
        device: Device | str = "auto",
        precision: Precision = "fast",
        filter: Window = "ramp",
        cutoff: float = 1.0,
        padding: Padding = "edge",
        half_acquisition: HalfAcquisition = "auto",
        row_center_shifts: ArrayLike | None = None,
        gridding: Literal["kaiser-bessel", "hamming-sinc"] = "kaiser-bessel",
        oversampling: float | None = None,
        kernel_width: int | None = None,
        table_length: int | None = None,
    ) -> None:
        """Plans once, for any number of runs. The arguments that `Fbp` has too mean the same.

        Args:
            gridding: What carries the samples to the grid of frequencies.
            oversampling: How many times wider than the slice that grid is.
            kernel_width: The cells that the kernel spans.
            table_length: The entries that tabulate half of the kernel.
        """
        super().__init__(scan, grid, device)
        settings: dict[str, object] = {
            "algorithm": "fourier",
            "precision": precision,
            "filter": filter,
            "cutoff": cutoff,
            "padding": padding,
            "half_acquisition": half_acquisition,
            "row_center_shifts": row_center_shifts,
            "gridding": gridding,
            "oversampling": oversampling,
            "kernel_width": kernel_width,
            "table_length": table_length,
        }
        self._plan = _native.Direct(self.device, scan, self.grid, settings, None)


def _with_ends(box: Sequence[slice], shape: Sequence[int]) -> list[slice]:
    if not isinstance(box, Sequence) or len(box) != 3 or not all(isinstance(side, slice) for side in box):
        raise TypeError("box must be three slices, as in numpy.s_[:, 10:50, 10:50]")
    return [slice(*side.indices(count)) for side, count in zip(box, shape, strict=True)]


def _as_mask(given: ArrayLike) -> NDArray[np.bool_]:
    values = np.asarray(given)
    if values.ndim not in (2, 3):
        raise ValueError(f"mask must be a volume or one slice, but its shape is {values.shape}")
    if not np.isfinite(values).all():
        raise ValueError("mask holds NaN or infinity")
    return np.array(values, bool, ndmin=3)
