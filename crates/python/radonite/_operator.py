"""Linear maps as values: they are called, transposed, added, multiplied and scaled."""

from collections.abc import Callable
from math import sqrt
from typing import Any, Generic, TypeVar, cast

import numpy as np

from radonite._arrays import Shape, library

Value = TypeVar("Value")


class derived(Generic[Value]):
    """A property that a subclass may still assign to."""

    def __init__(self, get: Callable[[Any], Value]) -> None:
        self._get, self.__doc__ = get, get.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        return cast(Value, self) if instance is None else self._get(instance)


class Operator:
    """A linear map. `A(x)` and `A @ x` apply it, `A @ B` composes, and `A.T` is its exact transpose.

    A number or an array beside it weighs its input or its result, as in `C * A.T * R`. A PyTorch tensor or a JAX array
    goes through it differentiably. Any leading axes are a batch.
    """

    # NumPy and CuPy then leave `array * A` to us.
    __array_ufunc__ = None

    @property
    def domain_shape(self) -> Shape:
        """Of what it takes."""
        raise NotImplementedError

    @property
    def range_shape(self) -> Shape:
        """Of what it gives."""
        raise NotImplementedError

    def _apply(self, given: Any, is_transposed: bool) -> Any:
        raise NotImplementedError

    def __call__(self, given: Any) -> Any:
        return self._apply(given, False)

    @derived
    def T(self) -> "Operator":
        """The transpose."""
        return _Transposed(self)

    def __matmul__(self, other: Any) -> Any:
        return _Product(self, other) if isinstance(other, Operator) else self(other)

    def __mul__(self, other: Any) -> "Operator":
        return _Product(self, other if isinstance(other, Operator) else _Diagonal(other, self.domain_shape))

    def __rmul__(self, factors: Any) -> "Operator":
        return _Product(_Diagonal(factors, self.range_shape), self)

    def __truediv__(self, divisor: float) -> "Operator":
        return (1 / divisor) * self

    def __neg__(self) -> "Operator":
        return -1 * self

    def __add__(self, other: "Operator") -> "Operator":
        return _Sum(self, other) if isinstance(other, Operator) else NotImplemented

    def __sub__(self, other: "Operator") -> "Operator":
        return self + -other

    def _beside(self, values: Any) -> Any:
        """A NumPy array as one that this takes."""
        return values

    def _weights(self) -> list[Any]:
        """The numbers and arrays that it was weighed with."""
        return []

    def norm(self, iterations: int = 100) -> float:
        """The largest singular value, by power iteration. It stops sooner when that has settled to 1e-4."""
        vector, squared = self._beside(np.random.default_rng(0).random(self.domain_shape, np.float32)), 0.0
        vector = vector / sqrt((vector * vector).sum())
        for _ in range(iterations):
            vector = self._apply(self(vector), True)
            largest = float(abs(vector).max())
            before, squared = squared, largest and largest * sqrt(((vector / largest) ** 2).sum())
            if abs(squared - before) <= 1e-4 * squared:
                break
            vector = vector / squared
        return sqrt(squared)

    def __repr__(self) -> str:
        return f"<Operator {self._formula()} from {self.domain_shape} to {self.range_shape}>"

    def _formula(self) -> str:
        return type(self).__name__


class _Combined(Operator):
    def __init__(self, parts: list[Operator], domain_shape: Shape, range_shape: Shape) -> None:
        self._parts, self._shapes = parts, (domain_shape, range_shape)

    @property
    def domain_shape(self) -> Shape:
        return self._shapes[0]

    @property
    def range_shape(self) -> Shape:
        return self._shapes[1]

    def _beside(self, values: Any) -> Any:
        for part in self._parts:
            values = part._beside(values)
        return values

    def _weights(self) -> list[Any]:
        return [weights for part in self._parts for weights in part._weights()]


class _Transposed(_Combined):
    def __init__(self, inner: Operator) -> None:
        super().__init__([inner], inner.range_shape, inner.domain_shape)

    def _apply(self, given: Any, is_transposed: bool) -> Any:
        return self._parts[0]._apply(given, not is_transposed)

    @derived
    def T(self) -> Operator:
        return self._parts[0]

    def _formula(self) -> str:
        return f"{self._parts[0]._formula()}.T"


class _Product(_Combined):
    def __init__(self, outer: Operator, inner: Operator) -> None:
        if outer.domain_shape != inner.range_shape:
            raise ValueError(f"{outer} cannot follow {inner}")
        super().__init__([outer, inner], inner.domain_shape, outer.range_shape)

    def _apply(self, given: Any, is_transposed: bool) -> Any:
        last, first = self._parts[::-1] if is_transposed else self._parts
        return last._apply(first._apply(given, is_transposed), is_transposed)

    def _formula(self) -> str:
        return f"({' @ '.join(part._formula() for part in self._parts)})"


class _Sum(_Combined):
    def __init__(self, first: Operator, second: Operator) -> None:
        if (first.domain_shape, first.range_shape) != (second.domain_shape, second.range_shape):
            raise ValueError(f"{first} and {second} cannot be added")
        super().__init__([first, second], first.domain_shape, first.range_shape)

    def _apply(self, given: Any, is_transposed: bool) -> Any:
        return self._parts[0]._apply(given, is_transposed) + self._parts[1]._apply(given, is_transposed)

    def _formula(self) -> str:
        return f"({' + '.join(part._formula() for part in self._parts)})"


class _Diagonal(_Combined):
    def __init__(self, factors: Any, shape: Shape) -> None:
        super().__init__([], shape, shape)
        self._factors: Any = factors if hasattr(factors, "__dlpack__") else float(factors)
        own = tuple(getattr(self._factors, "shape", ()))
        if own and (len(own) > len(shape) or np.any(np.not_equal(own, 1) & np.not_equal(own, shape[-len(own) :]))):
            raise ValueError(f"factors of shape {own} cannot weigh an array of {shape}; to apply an operator, use @")

    def _apply(self, given: Any, is_transposed: bool) -> Any:
        factors = self._factors
        if not isinstance(factors, float):
            if torch := library(given, "torch", "Tensor"):
                factors = torch.as_tensor(factors, dtype=given.dtype, device=given.device)
            elif cupy := library(given, "cupy", "ndarray"):
                factors = cupy.asarray(factors)
        return given * factors

    def _weights(self) -> list[Any]:
        return [self._factors]

    def _beside(self, values: Any) -> Any:
        if torch := library(self._factors, "torch", "Tensor"):
            return torch.as_tensor(values, device=self._factors.device)
        cupy = library(self._factors, "cupy", "ndarray")
        return cupy.asarray(values) if cupy else values

    def _formula(self) -> str:
        return f"{self._factors:g}" if isinstance(self._factors, float) else "diagonal"
