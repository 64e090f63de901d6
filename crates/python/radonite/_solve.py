import inspect
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Literal, cast

from radonite import _native
from radonite._arrays import Array, Exporter, empty_beside, lend, lend_to_fill, library, shape_of
from radonite._projector import Projector


def solve(
    projector: Projector,
    projections: Array,
    algorithm: Literal["sirt", "os-sart", "cgls", "mlem", "tv", "mbir", "fista", "primal-dual", "cg"],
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
    data_term: Literal["least-squares", "huber", "poisson"] | None = None,
    threshold: float | None = None,
    prior: Literal["tv", "huber", "tikhonov"] | Callable[[Any, float], Any] | None = None,
    edge: float | None = None,
    weight: float | None = None,
    callback: Callable[..., object] | None = None,
    out: Array | None = None,
) -> Array:
    """Reconstructs by iteration, on the projector's device.

    A setting that the algorithm has no use for is an error. MBIR's choices, the residual and the reason for stopping
    go to the logger `radonite`, at the level INFO.

    Args:
        iterations: The most passes over the data. Default: 50 for MLEM, 20 for CGLS, 10 for OS-SART, 200 for MBIR,
            which stops by itself, and otherwise 100.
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
        data_term: What "fista", "primal-dual" and "cg" minimise, with `weight` times the prior. Default: least squares.
            For "poisson", `weights` are the counts of the open beam.
        threshold: Where Huber's data term turns from a square to a line, in standard deviations.
        prior: By name, or a denoiser that takes a volume and the variance to assume, and returns a volume.
        edge: The difference between voxels that Huber's prior takes for an edge.
        weight: Of the prior, as it stands in the cost.
        callback: Is given each pass's number, from 1, its relative residual, and the volume if it needs a third
            argument. That array is used again, so copy what is to be kept. What it raises ends the run.
        out: Holds the volume. Otherwise that is of the projections' library and on their device.
    """
    if not isinstance(projector, Projector):
        raise TypeError(f"projector must be a radonite.Projector, but is a {type(projector).__name__}")
    shape, projections_3d, volume_3d = projector._match(False, shape_of("projections", projections))
    if projections_3d != projector.scan._shape:
        raise ValueError("solve takes one scan, not a batch")
    arrays = {"mask": (mask, True), "weights": (weights, False), "start": (start, True)}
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
    penalty = _penalty(algorithm, data_term, threshold, prior, edge, weight)
    if penalty and tv_strength is not None:
        raise ValueError(f"{algorithm} has no use for tv_strength; give weight")
    shows_each_step = callback is not None and _needs_volume(callback)
    window = empty_beside(projections, shape) if shows_each_step or callable(prior) else None

    def lent(name: str, array: Any, is_volume: bool) -> _native.Loan:
        return lend(name, array, projector._match(is_volume, shape_of(name, array), name)[1])

    if penalty and callable(prior):
        penalty["denoiser"] = lambda variance: lent("the denoised volume", _denoised(prior, window, variance), True)
    parts: dict[str, object] = {
        "algorithm": algorithm,
        "bounds": bounds,
        "callback": (lambda *facts: callback(*facts, window)) if callback and shows_each_step else callback,
        "penalty": penalty,
        "window": None if window is None else lend_to_fill("the volume", window, shape, volume_3d),
        "shows_each_step": shows_each_step,
        **{
            name: None if array is None else lent(name, array, is_volume) for name, (array, is_volume) in arrays.items()
        },
    }
    measured = lend("projections", projections, projections_3d)
    if out is None:
        out = cast(Array, empty_beside(projections, shape))
    _native.solve(projector._plan, settings, parts, measured, lend_to_fill("out", out, shape, volume_3d))
    return out


def _penalty(
    algorithm: str,
    data_term: str | None,
    threshold: float | None,
    prior: object,
    edge: float | None,
    weight: float | None,
) -> dict[str, object] | None:
    if algorithm not in ("fista", "primal-dual", "cg"):
        if any(each is not None for each in (data_term, threshold, prior, edge, weight)):
            raise ValueError(f"{algorithm} takes no data term, prior or weight; use 'fista', 'primal-dual' or 'cg'")
        return None
    for name, value, owner, is_needed in [
        ("threshold", threshold, "data_term='huber'", data_term == "huber"),
        ("edge", edge, "prior='huber'", prior == "huber"),
        ("weight", weight, "a prior", prior is not None),
    ]:
        if is_needed != (value is not None):
            raise ValueError(f"{name} and {owner} need each other")
    return {
        "data_term": data_term or "least-squares",
        "threshold": threshold or 0.0,
        "prior": "tikhonov" if prior is None or callable(prior) else prior,
        "edge": edge or 0.0,
        "weight": weight or 0.0,
        "denoiser": None,
    }


def _denoised(denoiser: Callable[[Any, float], Any], volume: Any, variance: float) -> Any:
    torch = library(volume, "torch", "Tensor")
    with torch.no_grad() if torch else nullcontext():
        return denoiser(volume, variance)


def _needs_volume(callback: Callable[..., object]) -> bool:
    try:
        inspect.signature(callback).bind(1, 0.0)
    except TypeError:
        return True
    except ValueError:  # Some built-in functions do not tell.
        pass
    return False
