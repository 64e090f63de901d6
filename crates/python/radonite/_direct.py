from typing import ClassVar, Literal

from radonite import _native
from radonite._arrays import Array, apply
from radonite._native import Device, Grid, Scan
from radonite._plan import Plan, Precision


class _Direct(Plan):
    _is_fourier: ClassVar[bool]

    def __init__(
        self,
        scan: Scan,
        grid: Grid | None = None,
        *,
        device: Device | str = "auto",
        precision: Precision = "fast",
        filter: Literal["ramp", "shepp-logan", "cosine", "hamming", "hann", "parzen"] = "ramp",
        cutoff: float = 1.0,
        padding: Literal["edge", "zero"] = "edge",
    ) -> None:
        """Plans once, for any number of runs.

        `grid` defaults to the scan's. `cutoff` is the share of the pixels' highest frequency that is kept, and
        `padding` is what a row is taken to hold beyond its ends.
        """
        super().__init__(scan, grid, device)
        self._plan = _native.Direct(self._is_fourier, self.device, scan, self.grid, precision, filter, cutoff, padding)

    def run(self, projections: Array, *, out: Array | None = None) -> Array:
        """The volume, of the projections' library and on their device, unless `out` is given to hold it."""
        return apply(self._plan.run, "projections", projections, self.grid.shape, out)


class Fbp(_Direct):
    """Filtered backprojection, which on a cone beam is FDK."""

    _is_fourier = False


class Fourier(_Direct):
    """Direct Fourier inversion of a parallel beam: the values of `Fbp`, in n² log n for a slice rather than n³."""

    _is_fourier = True
