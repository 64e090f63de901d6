import copy
from math import prod
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from radonite import _native
from radonite._arrays import Array, Exporter, lend, shape_of
from radonite._native import Device, Grid, Scan
from radonite._operator import derived
from radonite._plan import Plan, Precision

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


class Projector(Plan):
    """The matrix A that takes a volume to its line integrals.

    `grid` defaults to the scan's. `model` "joseph" takes any geometry; "planes" is several times quicker on tilted and
    rolled scans, "fourier" on parallel ones with many views, and "auto" is the quickest that can serve.
    `detector_supersampling` n makes each pixel of Joseph's model the mean of n by n rays, and `voxel_supersampling`
    does the same for the voxels of `backproject`. A result is of its input's library and on its input's device, unless
    `out` is given to hold it. Leading axes are a batch, which goes through the kernels together.
    """

    _takes_volumes, _methods = True, ("project", "adjoint")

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
        self._settings = {
            "model": model,
            "precision": precision,
            "sampling": (detector_supersampling, voxel_supersampling),
        }
        self._settings["model"] = self._plan.model

    def _build(self) -> _native.Projector:
        model, precision, sampling = self._settings.values()
        return _native.Projector(self.device, self.scan, self.grid, (model, precision), *sampling)

    def _with_vectors(self, vectors: Any) -> "Projector":
        other = copy.copy(self)
        other._scan, other._device = self.scan.with_vectors(np.asarray(vectors, np.float64).tolist()), self.device
        if other.scan.shape != self.scan.shape:
            raise ValueError(f"vectors must have a row for each of the {self.scan.shape[0]} views")
        return other

    @derived
    def model(self) -> str:
        """The model that it has, which is never "auto"."""
        return str(self._settings["model"])

    def project(self, volume: Array, *, out: Array | None = None) -> Array:
        """A x."""
        return self._run("project", True, volume, out)

    def adjoint(self, projections: Array, *, out: Array | None = None) -> Array:
        """Aᵀ y, the exact transpose of `project`."""
        return self._run("adjoint", False, projections, out)

    def backproject(self, projections: Array, *, out: Array | None = None) -> Array:
        """Voxel-driven backprojection: close to `adjoint`, and on a cone beam quicker and smoother."""
        return self._run("backproject", False, projections, out)

    def vector_gradient(self, volume: Exporter, weights: Exporter) -> NDArray[np.float64]:
        """The gradient of `(weights * A(volume)).sum()` by `scan.vectors()`, in Joseph's model, on a flat detector."""
        shape, volume_3d, weights_3d = self._match(True, shape_of("volume", volume))
        if shape_of("weights", weights) != shape:
            raise ValueError(f"weights must have the projections' shape, {shape}")
        plan: _native.Projector = self._plan
        return plan.vector_gradient(lend("volume", volume, volume_3d), lend("weights", weights, weights_3d))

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
