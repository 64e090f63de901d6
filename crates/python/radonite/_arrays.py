"""What differs between NumPy, CuPy and PyTorch: how an array is made, and which CUDA stream it is used on."""

import sys
from typing import Any, Protocol, TypeVar

import numpy as np

from radonite._native import Loan

_ON_CUDA = (2, 13)  # DLPack's kDLCUDA and kDLCUDAManaged
_DO_NOT_ORDER, _LEGACY_DEFAULT_STREAM = -1, 1


class Exporter(Protocol):
    """Any array that speaks DLPack."""

    def __dlpack__(self) -> Any: ...
    def __dlpack_device__(self) -> Any: ...


Array = TypeVar("Array", bound=Exporter)


Shape = tuple[int, ...]


def shape_of(name: str, array: Any) -> Shape:
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"{name} must be a NumPy, CuPy or PyTorch array, but is a {type(array).__name__}")
    if hasattr(array, "shape"):
        return tuple(array.shape)
    return tuple(
        Loan.shape_in(_export(name, array, _DO_NOT_ORDER if array.__dlpack_device__()[0] in _ON_CUDA else None))
    )


def lend(name: str, array: Any, shape: Shape | None = None) -> Loan:
    """Lets the native module read the array as a 3D one of this shape. `name` is what errors call it.

    Contiguous float32 is used where it is. Other floats, booleans and strided arrays are copied; integers are not.
    """
    shape_of(name, array)
    if torch := library(array, "torch", "Tensor"):
        is_real = array.is_floating_point() or array.dtype == torch.bool
        array = (array.to(torch.float32) if is_real else array).resolve_neg().contiguous()
    elif cupy := library(array, "cupy", "ndarray"):
        with array.device:
            array = cupy.ascontiguousarray(array, np.float32 if array.dtype.kind in "fb" else None)
    elif isinstance(array, np.ndarray) or library(array, "jax", "Array") and array.dtype != np.float32:
        array = np.require(array, np.float32 if array.dtype.kind in "fb" else array.dtype, ["C", "A"])
    return _loan(name, array, shape)


def lend_to_fill(name: str, array: Any, expected: Shape, shape: Shape) -> Loan:
    """The same for an array that is written, and so cannot be copied."""
    if (own := shape_of(name, array)) != expected:
        raise ValueError(f"the shape of {name} is {list(own)}, but must be {list(expected)}")
    if library(array, "jax", "Array") or type(array).__module__.startswith("tensorflow"):
        raise ValueError(f"{name} is immutable, so it cannot hold the result")
    return _loan(name, array, shape)


def _loan(name: str, array: Any, shape: Shape | None) -> Loan:
    if torch := library(array, "torch", "Tensor"):
        if array.requires_grad:
            raise ValueError(f"{name} requires a gradient; use radonite.torch, or detach() it")
        if array.is_cuda:
            with torch.cuda.device(array.device):
                return Loan(name, _export(name, array, _DO_NOT_ORDER), torch.cuda.current_stream().cuda_stream, shape)
    elif cupy := library(array, "cupy", "ndarray"):
        with array.device:
            return Loan(name, _export(name, array, _DO_NOT_ORDER), cupy.cuda.get_current_stream().ptr, shape)
    is_on_gpu = array.__dlpack_device__()[0] in _ON_CUDA
    return Loan(name, _export(name, array, _LEGACY_DEFAULT_STREAM if is_on_gpu else None), None, shape)


def empty_beside(array: Any, shape: tuple[int, ...]) -> Any:
    if torch := library(array, "torch", "Tensor"):
        return torch.empty(shape, dtype=torch.float32, device=array.device)
    if cupy := library(array, "cupy", "ndarray"):
        with array.device:
            return cupy.empty(shape, np.float32)
    return np.empty(shape, np.float32)


def library(array: object, module: str, array_type: str) -> Any:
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
