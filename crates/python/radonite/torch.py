"""Projection, its adjoint and FBP as differentiable PyTorch functions and modules.

Each one's gradient is its exact transpose. They take any leading axes, compute in float32, also under autocast, and
work with `torch.func` and `torch.compile`. Calling a plan on a tensor, as in `A(x)`, comes here too.
"""

from math import prod
from typing import Any

import numpy as np
import torch

from radonite._direct import Fbp
from radonite._operator import Operator
from radonite._plan import PLANS, Plan
from radonite._projector import Projector

__all__ = ["Layer", "LearnedFilter", "adjoint", "fbp", "project"]

# Up to this many entries, a plan's matrix is formed to multiply float64 tensors, whose digits `gradcheck` needs.
_MOST_ENTRIES = 2**22


def project(projector: Projector, volume: torch.Tensor, vectors: torch.Tensor | None = None) -> torch.Tensor:
    """`projector.project` on a tensor of shape (..., z, y, x).

    `vectors`, of shape (view, 12), replace those of its scan, and get a gradient too.
    """
    if vectors is None:
        return _apply(projector, volume, False)
    return _Posed.apply(_widened(volume), vectors, projector)


def adjoint(projector: Projector, projections: torch.Tensor) -> torch.Tensor:
    """`projector.adjoint` on a tensor of shape (..., view, row, column)."""
    return _apply(projector, projections, True)


def fbp(plan: Fbp, projections: torch.Tensor) -> torch.Tensor:
    """`plan.run` on a tensor of shape (..., view, row, column)."""
    return _apply(plan, projections, False)


class Layer(torch.nn.Module):  # type: ignore[misc]
    """Any operator as a module, such as `Layer(A)`, `Layer(A.T)` or `Layer(Fbp(scan))`."""

    def __init__(self, operator: Operator) -> None:
        super().__init__()
        self.operator = operator

    def forward(self, given: torch.Tensor) -> torch.Tensor:
        return self.operator(given)

    def extra_repr(self) -> str:
        return repr(self.operator)


class LearnedFilter(Layer):
    """FBP with a window that is learned, on top of the plan's own filter.

    Its parameter `gains` starts as ones, and runs evenly from 0 to 0.5 cycles per pixel.
    """

    def __init__(self, plan: Fbp, count: int = 33) -> None:
        super().__init__(plan)
        self.gains = torch.nn.Parameter(torch.ones(count))

    def forward(self, given: torch.Tensor) -> torch.Tensor:
        rows, columns = _widened(given), given.shape[-1]
        gains = torch.nn.functional.interpolate(self.gains[None, None], columns + 1, mode="linear", align_corners=True)
        # A row and its mirror image join without a step.
        spectrum = torch.fft.rfft(torch.cat([rows, rows.flip(-1)], -1))
        return self.operator(torch.fft.irfft(spectrum * gains[0, 0])[..., :columns])


def _widened(given: torch.Tensor) -> torch.Tensor:
    return given.float() if given.dtype in (torch.float16, torch.bfloat16, torch.bool) else given


def _apply(plan: Plan, given: torch.Tensor, is_transposed: bool) -> torch.Tensor:
    # The compiler takes an operation but no forward derivative, and `torch.func` the other way round.
    if torch.compiler.is_compiling():
        return _operation(_widened(given), plan._name, is_transposed)
    return _Linear.apply(_widened(given), plan, is_transposed)


def _compute(plan: Plan, given: torch.Tensor, is_transposed: bool) -> torch.Tensor:
    given, shape = given.detach(), plan._result_shape(given.shape, is_transposed)
    if given.dtype != torch.float64 or prod(plan.domain_shape) * prod(plan.range_shape) > _MOST_ENTRIES:
        return plan._run_plainly(given, is_transposed).to(given.dtype)
    own = plan.range_shape if is_transposed else plan.domain_shape
    if is_transposed not in plan._cache:
        units = (np.eye(min(64, prod(own) - first), prod(own), first, np.float32) for first in range(0, prod(own), 64))
        columns = [plan._run_plainly(some.reshape(-1, *own), is_transposed).reshape(len(some), -1) for some in units]
        plan._cache[is_transposed] = np.concatenate(columns)
    return (given.reshape(-1, prod(own)) @ given.new_tensor(plan._cache[is_transposed])).reshape(shape).clone()


class _Linear(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(given: torch.Tensor, plan: Plan, is_transposed: bool) -> torch.Tensor:
        return _compute(plan, given, is_transposed)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        _, ctx.plan, ctx.is_transposed = inputs

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return _apply(ctx.plan, gradient, not ctx.is_transposed), None, None

    @staticmethod
    def jvp(ctx: Any, tangent: torch.Tensor, *_: None) -> torch.Tensor:
        return _apply(ctx.plan, tangent, ctx.is_transposed)

    @staticmethod
    def vmap(
        _: Any, axes: tuple[int, ...], given: torch.Tensor, plan: Plan, is_transposed: bool
    ) -> tuple[torch.Tensor, int]:
        return _apply(plan, given.movedim(axes[0], 0), is_transposed), 0


def _named(name: str) -> Plan:
    if name not in PLANS:
        raise RuntimeError("a plan must outlive the compiled function that uses it")
    return PLANS[name]


def _compute_named(given: torch.Tensor, name: str, is_transposed: bool) -> torch.Tensor:
    return _compute(_named(name), given, is_transposed)


def _keep_name(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    _, ctx.plan_name, ctx.is_transposed = inputs


_operation = torch.library.custom_op("radonite::apply", _compute_named, mutates_args=())
_operation.register_fake(
    lambda given, name, is_transposed: given.new_empty(_named(name)._result_shape(given.shape, is_transposed))
)
_operation.register_autograd(
    lambda ctx, gradient: (_operation(gradient, ctx.plan_name, not ctx.is_transposed), None, None),
    setup_context=_keep_name,
)


class _Posed(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, volume: torch.Tensor, vectors: torch.Tensor, projector: Projector) -> torch.Tensor:
        ctx.projector = projector._with_vectors(vectors.detach().double().cpu().numpy())
        ctx.save_for_backward(volume, vectors)
        return ctx.projector.project(volume.detach()).to(volume.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, torch.Tensor | None, None]:
        if torch.is_grad_enabled():
            raise RuntimeError("a projection with its own vectors has no second derivative")
        (volume, vectors), (of_volume, of_vectors, _) = ctx.saved_tensors, ctx.needs_input_grad
        by_volume = ctx.projector.adjoint(gradient).to(volume.dtype) if of_volume else None
        by_vectors = (
            vectors.new_tensor(ctx.projector.vector_gradient(volume.detach(), gradient)) if of_vectors else None
        )
        return by_volume, by_vectors, None
