from math import prod
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from radonite import _native
from radonite._arrays import Array, apply
from radonite._native import Device, Grid, Scan
from radonite._plan import Plan, Precision

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


class Projector(Plan):
    """The matrix A that takes a volume to its line integrals.

    `grid` defaults to the scan's. `model` "joseph" takes any geometry; "planes" is several times quicker on tilted and
    rolled scans, "fourier" on parallel ones with many views, and "auto" is the quickest that can serve.
    `detector_supersampling` n makes each pixel of Joseph's model the mean of n by n rays, and `voxel_supersampling`
    does the same for the voxels of `backproject`. A result is of its input's library and on its input's device, unless
    `out` is given to hold it.
    """

    def __init__(
        self,
        scan: Scan,
        grid: Grid | None = None,
        *,
        device: Device | str = "auto",
        precision: Precision = "fast",
        detector_supersampling: int = 1,
        voxel_supersampling: int = 1,
        model: Literal["joseph", "planes", "fourier", "auto"] = "joseph",
    ) -> None:
        super().__init__(scan, grid, device)
        self._plan = _native.Projector(
            self.device, scan, self.grid, (model, precision), detector_supersampling, voxel_supersampling
        )

    @property
    def model(self) -> str:
        """The model that it has, which is never "auto"."""
        return self._plan.model

    def project(self, volume: Array, *, out: Array | None = None) -> Array:
        """A x."""
        return apply(self._plan.project, "volume", volume, self.scan.shape, out)

    def adjoint(self, projections: Array, *, out: Array | None = None) -> Array:
        """Aᵀ y, the exact transpose of `project`."""
        return apply(self._plan.adjoint, "projections", projections, self.grid.shape, out)

    def backproject(self, projections: Array, *, out: Array | None = None) -> Array:
        """Voxel-driven backprojection: close to `adjoint`, and on a cone beam quicker and smoother."""
        return apply(self._plan.backproject, "projections", projections, self.grid.shape, out)

    def as_linear_operator(self) -> "LinearOperator":
        """A as SciPy's solvers take it, on flat vectors. It rounds them to float32."""
        from scipy.sparse.linalg import LinearOperator

        def rounded(vector: Any) -> NDArray[np.float32]:
            return np.asarray(vector).astype(np.float32, order="C", casting="same_kind", copy=False)

        return LinearOperator(
            shape=(prod(self.scan.shape), prod(self.grid.shape)),
            matvec=lambda x: self.project(rounded(x).reshape(self.grid.shape)).ravel(),
            rmatvec=lambda y: self.adjoint(rounded(y).reshape(self.scan.shape)).ravel(),
            dtype=np.float32,
        )
