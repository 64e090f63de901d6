from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = [
    "VERSION",
    "Device",
    "Direct",
    "Grid",
    "Input",
    "Loan",
    "Phantom",
    "Projector",
    "Scan",
    "correct",
    "find_center",
    "reconstruct",
    "solve",
]

_Beam: TypeAlias = Literal["parallel", "cone"]

VERSION: str

@final
class Device:
    def __new__(cls, name: str = "auto", *, threads: int | None = None, memory_budget: int | None = None) -> Device: ...
    @property
    def is_gpu(self) -> bool: ...
    @property
    def why_no_gpu(self) -> str | None: ...

@final
class Grid:
    def __new__(
        cls, shape: Sequence[int], voxel_size: float | Sequence[float] = 1.0, center_xyz: Sequence[float] = ...
    ) -> Grid: ...
    @property
    def shape(self) -> tuple[int, int, int]: ...
    @property
    def voxel_size(self) -> tuple[float, float, float]: ...
    @property
    def center_xyz(self) -> tuple[float, float, float]: ...

@final
class Scan:
    def __new__(
        cls,
        beam: _Beam,
        detector_shape: Sequence[int],
        *,
        degrees: ArrayLike | None = None,
        radians: ArrayLike | None = None,
        pixel_size: float | Sequence[float] = 1.0,
        source_to_axis: float | None = None,
        source_to_detector: float | None = None,
        center: float | None = None,
        central_row: float | None = None,
        detector_roll_degrees: float = 0.0,
        rise_per_turn: float = 0.0,
        tilt_degrees: float = 0.0,
        detector_tilt_degrees: float = 0.0,
        detector_yaw_degrees: float = 0.0,
        detector_radius: float | None = None,
        center_shifts: ArrayLike | None = None,
        central_row_shifts: ArrayLike | None = None,
    ) -> Scan: ...
    @staticmethod
    def from_vectors(beam: _Beam, detector_shape: Sequence[int], vectors: ArrayLike, detector_radius: float | None = None) -> Scan: ...
    @staticmethod
    def from_matrices(detector_shape: Sequence[int], matrices: ArrayLike) -> Scan: ...
    @property
    def beam(self) -> _Beam: ...
    @property
    def shape(self) -> tuple[int, int, int]: ...
    @property
    def detector_radius(self) -> float | None: ...
    def vectors(self) -> NDArray[np.float64]: ...
    def matrices(self) -> NDArray[np.float64]: ...
    def select(self, views: Sequence[int] | NDArray[np.integer[Any]]) -> Scan: ...
    def default_grid(self) -> Grid: ...
    def flat_sample_grid(self) -> Grid: ...

@final
class Phantom:
    @staticmethod
    def shepp_logan(radius: float) -> Phantom: ...
    def project(self, scan: Scan) -> NDArray[np.float32]: ...
    def sample(self, grid: Grid) -> NDArray[np.float32]: ...

@final
class Input:
    def __new__(
        cls,
        path: str | PathLike[str],
        *,
        center: float | Literal["auto"] | None = None,
        detector_roll_degrees: float | None = None,
        views: str | slice | Sequence[int] | None = None,
        drop_views: str | slice | Sequence[int] | None = None,
        reverse_rotation: bool = False,
        output_unit: str | None = None,
        normalize: str | slice | Sequence[int] | None = None,
        strict: bool = False,
    ) -> Input: ...
    @property
    def scan(self) -> Scan: ...
    @property
    def grid(self) -> Grid: ...
    @property
    def center(self) -> float | None: ...
    @property
    def energy_kev(self) -> float | None: ...
    @property
    def propagation_distance_m(self) -> float | None: ...
    @property
    def length_unit_m(self) -> float | None: ...
    def read(self) -> NDArray[np.float32]: ...

@final
class Loan:
    def __new__(cls, name: str, capsule: object, stream: int | None) -> Loan: ...

@final
class Projector:
    def __new__(
        cls,
        device: Device,
        scan: Scan,
        grid: Grid,
        model_and_precision: tuple[str, str],
        detector_supersampling: int,
        voxel_supersampling: int,
    ) -> Projector: ...
    @property
    def model(self) -> str: ...
    def project(self, volume: Loan, out: Loan) -> None: ...
    def adjoint(self, projections: Loan, out: Loan) -> None: ...
    def backproject(self, projections: Loan, out: Loan) -> None: ...

@final
class Direct:
    def __new__(
        cls, device: Device, scan: Scan, grid: Grid, keywords: dict[str, object], mask: NDArray[np.bool_] | None
    ) -> Direct: ...
    def run(self, projections: Loan, out: Loan) -> None: ...

def solve(
    projector: Projector, keywords: dict[str, object], parts: dict[str, object], projections: Loan, out: Loan
) -> None: ...
def reconstruct(
    recipe: str | PathLike[str] | None, keywords: dict[str, object], running: dict[str, object]
) -> None: ...
def correct(
    device: Device, frames: Loan, scan: Scan, settings: dict[str, object]
) -> tuple[NDArray[np.float32], Scan, int]: ...
def find_center(device: Device, projections: Loan, scan: Scan) -> tuple[float, float, float | None]: ...
