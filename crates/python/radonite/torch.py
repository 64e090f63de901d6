"""Projection, its adjoint and FBP as differentiable PyTorch functions and modules.

Each one's gradient is its exact transpose. They take any leading axes, compute in float32, also under autocast, and
work with `torch.func` and `torch.compile`. Calling a plan on a tensor, as in `A(x)`, comes here too.
"""

from functools import partial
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

    `vectors`, of shape (view, 12), replace those of its scan, and get a gradient too. That projection is
    computed in float32 whatever its size, and has only a first, backward derivative.
    """
    if vectors is None:
        return _linear(_widened(volume), _name_of(projector, Projector), False)
    return _posed(_widened(volume), vectors, _name_of(projector, Projector))


def adjoint(projector: Projector, projections: torch.Tensor) -> torch.Tensor:
    """`projector.adjoint` on a tensor of shape (..., view, row, column)."""
    return _linear(_widened(projections), _name_of(projector, Projector), True)


def fbp(plan: Fbp, projections: torch.Tensor) -> torch.Tensor:
    """`plan.run` on a tensor of shape (..., view, row, column)."""
    return _linear(_widened(projections), _name_of(plan, Fbp), False)


class Layer(torch.nn.Module):  # type: ignore[misc]
    """Any operator as a module, such as `Layer(A)`, `Layer(A.T)` or `Layer(Fbp(scan))`."""

    def __init__(self, operator: Operator) -> None:
        super().__init__()
        self.operator = operator
        learned = [weights for weights in operator._weights() if isinstance(weights, torch.nn.Parameter)]
        self.weights = torch.nn.ParameterList(learned)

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
    return _linear(_widened(given), plan._name, is_transposed)


def _name_of(plan: Plan, kind: type) -> str:
    if not isinstance(plan, kind):
        raise TypeError(f"the plan must be a radonite.{kind.__name__}, but is a {type(plan).__name__}")
    return plan._name


def _named(name: str) -> Any:
    if name not in PLANS:
        raise RuntimeError("a plan must outlive the compiled function that uses it")
    return PLANS[name]


def _compute(given: torch.Tensor, name: str, is_transposed: bool) -> torch.Tensor:
    plan = _named(name)
    given, shape = given.detach(), plan._result_shape(given.shape, is_transposed)
    if given.dtype != torch.float64 or prod(plan.domain_shape) * prod(plan.range_shape) > _MOST_ENTRIES:
        return plan._run_plainly(given, is_transposed).to(given.dtype)
    own = plan.range_shape if is_transposed else plan.domain_shape
    if is_transposed not in plan._cache:
        units = (np.eye(min(64, prod(own) - first), prod(own), first, np.float32) for first in range(0, prod(own), 64))
        columns = [plan._run_plainly(some.reshape(-1, *own), is_transposed).reshape(len(some), -1) for some in units]
        plan._cache[is_transposed] = np.concatenate(columns)
    return (given.reshape(-1, prod(own)) @ given.new_tensor(plan._cache[is_transposed])).reshape(shape).clone()


def _project_with(volume: torch.Tensor, vectors: torch.Tensor, name: str) -> torch.Tensor:
    return _named(name)._with_vectors(vectors.tolist()).project(volume.detach()).to(volume.dtype)


def _both_gradients(
    volume: torch.Tensor, vectors: torch.Tensor, gradient: torch.Tensor, name: str
) -> tuple[torch.Tensor, torch.Tensor]:
    projector, gradient = _named(name)._with_vectors(vectors.tolist()), gradient.detach()
    return projector.adjoint(gradient).to(volume.dtype), vectors.new_tensor(
        projector.vector_gradient(volume.detach(), gradient)
    )


# As operations, so that a tracer sees what the native module writes.
_apply_named = torch.library.custom_op("radonite::apply", _compute, mutates_args=())
_apply_named.register_fake(
    lambda given, name, is_transposed: given.new_empty(_named(name)._result_shape(given.shape, is_transposed))
)
_project_posed = torch.library.custom_op("radonite::project_with", _project_with, mutates_args=())
_project_posed.register_fake(lambda volume, _, name: volume.new_empty(_named(name)._result_shape(volume.shape, False)))
_posed_gradients = torch.library.custom_op("radonite::both_gradients", _both_gradients, mutates_args=())
_posed_gradients.register_fake(
    lambda volume, vectors, *_: (volume.new_empty(volume.shape), vectors.new_empty(vectors.shape))
)


class _Linear(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(given: torch.Tensor, name: str, is_transposed: bool) -> torch.Tensor:
        return _apply_named(given, name, is_transposed)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.plan, ctx.is_transposed = _named(inputs[1]), inputs[2]

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return _apply(ctx.plan, gradient, not ctx.is_transposed), None, None

    @staticmethod
    def jvp(ctx: Any, tangent: torch.Tensor, *_: None) -> torch.Tensor:
        return _apply(ctx.plan, tangent, ctx.is_transposed)

    @staticmethod
    def vmap(
        _: Any, axes: tuple[int, ...], given: torch.Tensor, name: str, is_transposed: bool
    ) -> tuple[torch.Tensor, int]:
        apply = partial(_linear, name=name, is_transposed=is_transposed)
        return _named(name)._map_members(apply, given.movedim(axes[0], 0), 1, is_transposed), 0


class _Posed(torch.autograd.Function):  # type: ignore[misc]
    generate_vmap_rule = True

    @staticmethod
    def forward(volume: torch.Tensor, vectors: torch.Tensor, name: str) -> torch.Tensor:
        return _project_posed(volume, vectors, name)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.save_for_backward(*inputs[:2])
        ctx.plan = _named(inputs[2])

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return *_Last.apply(*ctx.saved_tensors, gradient, ctx.plan._name), None


class _Last(torch.autograd.Function):  # type: ignore[misc]
    """The gradients of `_Posed`, which have none of their own."""

    generate_vmap_rule = True

    @staticmethod
    def forward(*given: Any) -> Any:
        return _posed_gradients(*given)

    @staticmethod
    def setup_context(*_: Any) -> None:
        pass

    @staticmethod
    def backward(*_: Any) -> None:
        raise RuntimeError("a projection with its own vectors has no second derivative")


def _linear(given: torch.Tensor, name: str, is_transposed: bool) -> torch.Tensor:
    return _Linear.apply(given, name, is_transposed)


def _posed(volume: torch.Tensor, vectors: torch.Tensor, name: str) -> torch.Tensor:
    return _Posed.apply(volume, vectors, name)


# The compiler's first stage cannot read a function that has a forward derivative, but its second can.
torch.compiler.allow_in_graph([_linear, _posed])
