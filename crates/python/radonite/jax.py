"""Projection, its adjoint and FBP for JAX, under `jit`, `grad` and `vmap`. So is a plan called on a JAX array.

Each one's gradient is its exact transpose. The arrays pass through host memory, whichever device computes.
There are no forward derivatives, such as `jvp`.
"""

from functools import partial
from typing import Any

import jax
import numpy as np

from radonite._direct import Fbp
from radonite._plan import Plan
from radonite._projector import Projector

__all__ = ["adjoint", "fbp", "project"]


def project(projector: Projector, volume: Any, vectors: Any = None) -> Any:
    """`projector.project`. `vectors`, of shape (view, 12), replace those of its scan, and get a gradient too."""
    if vectors is None:
        return _apply(projector, False, volume)
    return _posed(projector, _as_floats(volume), jax.numpy.asarray(vectors))


def adjoint(projector: Projector, projections: Any) -> Any:
    """`projector.adjoint`."""
    return _apply(projector, True, projections)


def fbp(plan: Fbp, projections: Any) -> Any:
    """`plan.run`."""
    return _apply(plan, False, projections)


def _as_floats(given: Any) -> Any:
    given = jax.numpy.asarray(given)
    if given.dtype != bool and not jax.numpy.issubdtype(given.dtype, np.floating):
        raise TypeError(f"the array must hold floats, but is {given.dtype}")
    return given.astype(np.float32)


def _apply(plan: Plan, is_transposed: bool, given: Any) -> Any:
    return _linear(plan, is_transposed, _as_floats(given))


def _compute(plan: Plan, is_transposed: bool, given: Any) -> Any:
    result = jax.ShapeDtypeStruct(plan._result_shape(given.shape, is_transposed), np.float32)
    run = partial(plan._run_plainly, is_transposed=is_transposed)
    axes = given.ndim

    def on_host(values: Any) -> Any:
        return plan._map_members(run, np.asarray(values), values.ndim - axes, is_transposed)

    return jax.pure_callback(on_host, result, given, vmap_method="expand_dims")


_linear = jax.custom_vjp(_compute, nondiff_argnums=(0, 1))
_linear.defvjp(
    lambda plan, is_transposed, given: (_linear(plan, is_transposed, given), None),
    lambda plan, is_transposed, _, gradient: (_linear(plan, not is_transposed, gradient),),
)

_one_by_one = partial(jax.pure_callback, vmap_method="sequential")


def _project_with(projector: Projector, volume: Any, vectors: Any) -> Any:
    result = jax.ShapeDtypeStruct(projector._result_shape(volume.shape, False), np.float32)
    return _one_by_one(
        lambda volume, vectors: projector._with_vectors(vectors).project(np.asarray(volume)), result, volume, vectors
    )


def _both_gradients(projector: Projector, saved: tuple[Any, Any], gradient: Any) -> Any:
    def on_host(*arrays: Any) -> tuple[Any, Any]:
        volume, vectors, gradient = map(np.asarray, arrays)
        posed = projector._with_vectors(vectors)
        return posed.adjoint(gradient), posed.vector_gradient(volume, gradient).astype(vectors.dtype)

    return _one_by_one(on_host, tuple(jax.ShapeDtypeStruct(each.shape, each.dtype) for each in saved), *saved, gradient)


_posed = jax.custom_vjp(_project_with, nondiff_argnums=(0,))
_posed.defvjp(lambda projector, *given: (_project_with(projector, *given), given), _both_gradients)
