import copy
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from radonite import _native
from radonite._arrays import Array, Exporter, empty_beside, lend, lend_to_fill, shape_of
from radonite._native import Device, Grid, Scan
from radonite._plan import Plan, Precision

Window = Literal["ramp", "shepp-logan", "cosine", "hamming", "hann", "parzen"]
Padding = Literal["edge", "zero"]
HalfAcquisition = Literal["auto", "on", "off"]


Gains = Callable[[NDArray[np.float64]], ArrayLike] | ArrayLike

# The points at which a function of the frequency is tabulated.
_TABLE = 2**14 + 1


class _Direct(Plan):
    _takes_volumes, _methods = False, ("run", "adjoint")

    def _plan_with(self, settings: dict[str, Any], response: Gains | None, mask: ArrayLike | None = None) -> None:
        self._own_filter = None
        if response is not None:
            if not isinstance(settings["filter"], str) or settings["filter"] != "ramp":
                raise ValueError("give only one of filter and response")
            self._own_filter = _tabulated("response", response, 0.5), False
        elif not isinstance(settings["filter"], str):
            self._own_filter = _tabulated("filter", settings["filter"], 1), True
        if self._own_filter:
            del settings["filter"]
        self._settings, self._mask = copy.deepcopy(settings), None if mask is None else _as_mask(mask)
        for message in self._plan.warnings:
            warnings.warn(message, stacklevel=3)

    def _build(self) -> _native.Direct:
        return _native.Direct(self.device, self.scan, self.grid, self._settings, self._mask, self._own_filter)

    def adjoint(self, volume: Array, *, out: Array | None = None) -> Array:
        """The exact transpose of `run`. Only `Fbp` has one."""
        return self._run("adjoint", True, volume, out)

    def run(self, projections: Array, *, out: Array | None = None) -> Array:
        """The volume, of the projections' library and on their device, unless `out` is given to hold it."""
        return self._run("run", False, projections, out)


class Filtered:
    """Weighted and filtered views, kept on a device. Made by `Fbp.filter_views`."""

    def __init__(self, views: _native.Filtered, like: Any) -> None:
        self._views, self._like = views, empty_beside(like, (0,))

    def __repr__(self) -> str:
        return repr(self._views)

    @property
    def views(self) -> NDArray[np.float32]:
        """A copy of them, (view, row, column). They may be wider than the detector, and a helix's are rebinned."""
        return self._views.views()

    def backproject(self, grid: Grid, *, center_shift: float = 0.0, out: Any = None) -> Any:
        """What FBP gives on any grid, with the axis this many columns further on.

        The weights stay those of the scan's own centre, so a half acquisition must be filtered again for another.
        """
        out = empty_beside(self._like, grid.shape) if out is None else out
        self._views.backproject(grid, center_shift, lend_to_fill("out", out, grid.shape, grid._shape))
        return out


class Fbp(_Direct):
    """Filtered backprojection, which on a cone beam is FDK."""

    def __init__(
        self,
        scan: Scan,
        grid: Grid | None = None,
        *,
        device: Device | str = "auto",
        precision: Precision = "fast",
        filter: Window | Gains = "ramp",
        response: Gains | None = None,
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
            filter: The window on the ramp: a name, or one's own gains from 0 to 1 at the cut-off, as a function of an
                array or as evenly spaced values.
            response: The same in place of the ramp itself, from 0 to 0.5 cycles per pixel.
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
        settings: dict[str, Any] = {
            "precision": precision,
            "filter": filter,
            "cutoff": cutoff,
            "padding": padding,
            "half_acquisition": half_acquisition,
            "row_center_shifts": row_center_shifts,
            "interpolation": interpolation,
            "field_of_view": field_of_view,
            "box": None if box is None else _with_ends(box, self.grid),
        }
        self._plan_with(settings, response, mask)

    def filter_views(self, projections: Exporter) -> Filtered:
        """Does only the first half, on every row, so that the views can be backprojected onto any grid."""
        loan = lend("projections", projections, self._match(False, shape_of("projections", projections))[1])
        return Filtered(self._plan.filter_views(loan), projections)


class Fourier(_Direct):
    """Direct Fourier inversion of a parallel beam: the values of `Fbp`, in n² log n for a slice rather than n³."""

    def __init__(
        self,
        scan: Scan,
        grid: Grid | None = None,
        *,
        device: Device | str = "auto",
        precision: Precision = "fast",
        filter: Window | Gains = "ramp",
        response: Gains | None = None,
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
        settings: dict[str, Any] = {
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
        self._plan_with(settings, response)


def _tabulated(name: str, gains: Gains, end: float) -> list[float]:
    values = np.asarray(
        np.broadcast_to(gains(np.linspace(0, end, _TABLE)), _TABLE) if callable(gains) else gains, float
    )
    if values.ndim != 1 or len(values) < 2:
        raise ValueError(f"{name} must be a name, a function or a list of gains, but its shape is {values.shape}")
    return list(values)


def _with_ends(box: Sequence[slice], grid: Grid) -> list[slice]:
    if not isinstance(box, Sequence) or len(box) != len(grid.shape) or not all(isinstance(side, slice) for side in box):
        raise TypeError("box must be three slices, or two for an image, as in numpy.s_[:, 10:50, 10:50]")
    return [slice(*side.indices(count)) for side, count in zip([slice(None), *box][-3:], grid._shape, strict=True)]


def _as_mask(given: ArrayLike) -> NDArray[np.bool_]:
    values = np.asarray(given)
    if values.ndim not in (2, 3):
        raise ValueError(f"mask must be a volume or one slice, but its shape is {values.shape}")
    if not np.isfinite(values).all():
        raise ValueError("mask holds NaN or infinity")
    return np.array(values, bool, ndmin=3)
