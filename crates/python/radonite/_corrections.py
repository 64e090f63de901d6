from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from radonite import _native
from radonite._arrays import Exporter, lend, shape_of
from radonite._native import Device, Scan
from radonite._plan import as_device


@dataclass(frozen=True, kw_only=True)
class Paganin:
    """Phase retrieval for a sample of one material.

    `propagation_distance_m` is from the sample to the detector. `length_unit_m` is the unit of the scan's lengths: 1e-3
    for millimetres, or the pixel's size if the scan has pixels of size 1.
    """

    energy_kev: float
    propagation_distance_m: float
    delta_over_beta: float
    length_unit_m: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Corrected:
    """Line integrals, their geometry after binning, and how many pixels were invalid or zingers."""

    projections: NDArray[np.float32]
    scan: Scan
    repaired: int


@dataclass(frozen=True, kw_only=True)
class Center:
    """The axis's column in the central row, its standard error, and the detector's roll where the rows fix it."""

    column: float
    error_columns: float
    detector_roll_degrees: float | None


def correct(
    frames: Exporter,
    scan: Scan,
    *,
    flat: ArrayLike | None = None,
    dark: ArrayLike | None = None,
    zingers: float | None = None,
    bin: int | tuple[int, int] | None = None,
    rings: bool = False,
    ring_width: int | None = None,
    paganin: Paganin | None = None,
    beam_hardening: Sequence[float] | None = None,
    extrapolate: float | None = None,
    device: Device | str = "auto",
) -> Corrected:
    """Turns frames in host memory, uint16 or float32, into clean line integrals.

    The steps run in the order of the arguments. Pixels with no valid value are always repaired.

    Args:
        flat: One frame, a stack to average, or a number. Without it the frames are taken to be line integrals.
        dark: The same forms. Default: 0.
        zingers: Repairs a pixel whose line integral is this far from three quarters of its neighbours.
        bin: Averages blocks of (rows, columns), or of N × N pixels. On a single row, N alone averages columns.
        rings: Removes the stripes of the sinograms.
        ring_width: The widest of them, in columns. Giving it also has soft bands looked for.
        paganin: Retrieves the phase.
        beam_hardening: Coefficients c that replace each line integral p by c[0] p + c[1] p² + …
        extrapolate: Continues the rows of a sample that is this many times as wide as the field of view. The scan
            widens, so reconstruct on the grid of the one that was measured.
    """
    if flat is None and dark is not None:
        raise ValueError("a dark has no use without a flat")
    if ring_width is not None and not rings:
        raise ValueError("ring_width has no use without rings")
    references = {"flat": flat, "dark": 0 if dark is None else dark}
    settings: dict[str, object] = {
        "flat_and_dark": None if flat is None else [_mean_frame(*item, scan) for item in references.items()],
        "zingers": zingers,
        "bin": (1 if scan._shape[1] == 1 else bin, bin) if isinstance(bin, int | np.integer) else bin,
        "rings": rings,
        "ring_width": ring_width,
        "paganin": None if paganin is None else astuple(paganin),
        "beam_hardening": beam_hardening,
        "extrapolate": extrapolate,
    }
    projections, binned, repaired = _native.correct(
        as_device(device), _lend_views("frames", frames, scan), scan, settings
    )
    return Corrected(projections=projections.reshape(binned.shape), scan=binned, repaired=repaired)


def find_center(projections: Exporter, scan: Scan, *, device: Device | str = "cpu") -> Center:
    """Finds the axis of a circular scan of about half a turn or more, from line integrals in host memory.

    The centre that `scan` has is not used. A doubtful result comes with a warning.
    """
    column, error, roll = _native.find_center(as_device(device), _lend_views("projections", projections, scan), scan)
    return Center(column=column, error_columns=error, detector_roll_degrees=roll)


def with_poisson_noise(line_integrals: ArrayLike, photons: float, seed: int = 0) -> NDArray[np.float32]:
    """What is measured with this many photons a pixel in the open beam. The same seed gives the same noise."""
    clean = np.asarray(line_integrals, np.float32)
    shape = clean.shape if clean.ndim == 3 else (clean.size // clean.shape[-1], 1, clean.shape[-1])
    return _native.with_poisson_noise(lend("line_integrals", clean, shape), photons, seed).reshape(clean.shape)


def _lend_views(name: str, views: Exporter, scan: Scan) -> _native.Loan:
    return lend(name, views, scan._shape if shape_of(name, views) == scan.shape else None)


def _mean_frame(name: str, given: ArrayLike | None, scan: Scan) -> NDArray[np.float32]:
    frames, shape = np.asarray(given), scan.shape[1:]
    is_stack = frames.ndim == len(shape) + 1
    if frames.ndim and (frames.shape[is_stack:] != shape or frames.size == 0):
        raise ValueError(f"{name} must be a number, or one or more frames of {shape}, but its shape is {frames.shape}")
    return np.full(scan._shape[1:], frames.mean(0, np.float64) if is_stack else frames, np.float32)
