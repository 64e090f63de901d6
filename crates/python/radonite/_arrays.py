"""What differs between NumPy, CuPy and PyTorch: how an array is made, and which CUDA stream it is used on."""

import sys
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from radonite._native import Loan

_ON_CUDA = (2, 13)  # DLPack's kDLCUDA and kDLCUDAManaged
_DO_NOT_ORDER, _LEGACY_DEFAULT_STREAM = -1, 1


class Exporter(Protocol):
    """Any array that speaks DLPack."""

    def __dlpack__(self) -> Any: ...
    def __dlpack_device__(self) -> Any: ...


Array = TypeVar("Array", bound=Exporter)


def lend(name: str, array: Any) -> Loan:
    """Lets the native module use the array where it is. `name` is what errors call it."""
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"{name} must be a NumPy, CuPy or PyTorch array, but is a {type(array).__name__}")
    if torch := _library(array, "torch", "Tensor"):
        if array.requires_grad:
            raise ValueError(f"{name} requires a gradient; use radonite.torch, or detach() it")
        if array.is_cuda:
            with torch.cuda.device(array.device):
                return Loan(name, _export(name, array, _DO_NOT_ORDER), torch.cuda.current_stream().cuda_stream)
    elif cupy := _library(array, "cupy", "ndarray"):
        with array.device:
            return Loan(name, _export(name, array, _DO_NOT_ORDER), cupy.cuda.get_current_stream().ptr)
    is_on_gpu = array.__dlpack_device__()[0] in _ON_CUDA
    return Loan(name, _export(name, array, _LEGACY_DEFAULT_STREAM if is_on_gpu else None), None)


def apply(
    work: Callable[[Loan, Loan], None], name: str, array: Array, shape: tuple[int, ...], out: Array | None
) -> Array:
    """Has `work` fill `out`, or else a new array of `shape` where `array` is."""
    loan = lend(name, array)
    if out is None:
        out = cast(Array, _empty_beside(array, shape))
    work(loan, lend("out", out))
    return out


def _empty_beside(array: Any, shape: tuple[int, ...]) -> Any:
    if torch := _library(array, "torch", "Tensor"):
        return torch.empty(shape, dtype=torch.float32, device=array.device)
    if cupy := _library(array, "cupy", "ndarray"):
        with array.device:
            return cupy.empty(shape, np.float32)
    return np.empty(shape, np.float32)


def _library(array: object, module: str, array_type: str) -> Any:
    """The module, if the array is one of its. It is never imported here, since that takes seconds."""
    library = sys.modules.get(module)
    return library if isinstance(array, getattr(library, array_type, ())) else None


def _export(name: str, array: Any, stream: int | None) -> Any:
    try:
        try:
            return array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # A library from before DLPack 1.0.
            return array.__dlpack__(stream=stream)
    except BufferError as error:
        raise TypeError(f"{name} cannot be used as it is: {error}") from error
