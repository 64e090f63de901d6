"""Projection as a differentiable PyTorch function. Each direction's gradient is the other, so it is exact."""

from typing import Any

import torch

from radonite._projector import Projector

__all__ = ["adjoint", "project"]


def project(projector: Projector, volume: torch.Tensor) -> torch.Tensor:
    """`projector.project` on a float32 tensor of shape (..., z, y, x)."""
    return _Projection.apply(volume, projector, False)


def adjoint(projector: Projector, projections: torch.Tensor) -> torch.Tensor:
    """`projector.adjoint` on a float32 tensor of shape (..., view, row, column)."""
    return _Projection.apply(projections, projector, True)


class _Projection(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, given: torch.Tensor, projector: Projector, is_adjoint: bool) -> torch.Tensor:
        ctx.projector, ctx.is_adjoint = projector, is_adjoint
        volume, projections = projector.grid.shape, projector.scan.shape
        expected, shape = (projections, volume) if is_adjoint else (volume, projections)
        if given.shape[-3:] != expected:
            raise ValueError(f"the tensor's shape is {tuple(given.shape)}, but must end in {expected}")
        result = given.new_empty(given.shape[:-3] + shape)
        method = projector.adjoint if is_adjoint else projector.project
        # Autograd hands over expanded and transposed gradients, which the caller has no way to copy.
        batch = given.detach().contiguous().view(-1, *expected)
        for item, out in zip(batch, result.view(-1, *shape), strict=True):
            method(item, out=out)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return _Projection.apply(gradient, ctx.projector, not ctx.is_adjoint), None, None
