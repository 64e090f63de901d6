from collections.abc import Callable
from functools import partial
from typing import Literal

from radonite import _native
from radonite._arrays import Array, Exporter, apply, lend
from radonite._projector import Projector


def solve(
    projector: Projector,
    projections: Array,
    algorithm: Literal["sirt", "os-sart", "cgls", "mlem", "tv", "mbir"],
    *,
    iterations: int | None = None,
    tolerance: float = 0.0,
    bounds: tuple[float | None, float | None] | None = None,
    mask: Exporter | None = None,
    weights: Exporter | None = None,
    start: Exporter | None = None,
    subsets: int | None = None,
    relaxation: float | None = None,
    row_normalized: bool = False,
    tv_strength: float | None = None,
    strength: float | None = None,
    robust: bool = False,
    ring_offsets: bool = False,
    callback: Callable[[int, float], object] | None = None,
    out: Array | None = None,
) -> Array:
    """Reconstructs by iteration, on the projector's device.

    A setting that the algorithm has no use for is an error. MBIR's choices, the residual and the reason for stopping
    go to the logger `radonite`, at the level INFO.

    Args:
        iterations: The most passes over the data. Default: 100 for SIRT and TV, 50 for MLEM, 20 for CGLS, 10 for
            OS-SART, and 200 for MBIR, which stops by itself.
        tolerance: Stops sooner, once the relative residual is below this.
        bounds: The least and the greatest value of a voxel; either may be None or infinite. Not for CGLS.
            Default: none, or for MBIR no negative values.
        mask: A volume of ones and zeros. Voxels at its zeros stay zero.
        weights: How much each ray counts, such as its inverse variance.
        start: The volume to start from. It may be `out`.
        subsets: Of the views, for OS-SART (default 10) and MLEM (default 1).
        relaxation: The factor on each update of SIRT and OS-SART, between 0 and 2. Default: 1.
        row_normalized: Makes OS-SART divide by each ray's sum of squared weights, in place of their sum.
        tv_strength: The weight of the total variation, as a multiple of a default that follows the data's scale.
        strength: The factor on the strength that MBIR chooses. More smooths more.
        robust: Makes MBIR heed outliers less, as from zingers or metal.
        ring_offsets: Makes MBIR also solve for an offset of each detector pixel, which would otherwise make a ring.
        callback: Is given each pass's number, from 1, and its relative residual. What it raises ends the run.
        out: Holds the volume. Otherwise that is of the projections' library and on their device.
    """
    if not isinstance(projector, Projector):
        raise TypeError(f"projector must be a radonite.Projector, but is a {type(projector).__name__}")
    arrays = {"mask": mask, "weights": weights, "start": start}
    settings: dict[str, object] = {
        "iterations": iterations,
        "tolerance": tolerance,
        "subsets": subsets,
        "relaxation": relaxation,
        "row_normalized": row_normalized,
        "tv_strength": tv_strength,
        "strength": strength,
        "robust": robust,
        "ring_offsets": ring_offsets,
    }
    parts: dict[str, object] = {
        "algorithm": algorithm,
        "bounds": bounds,
        "callback": callback,
        **{name: None if array is None else lend(name, array) for name, array in arrays.items()},
    }
    run = partial(_native.solve, projector._plan, settings, parts)
    return apply(run, "projections", projections, projector.grid.shape, out)
