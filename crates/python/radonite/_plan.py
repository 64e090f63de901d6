"""What every plan has."""

import importlib
import itertools
import os
import pickle
import weakref
from collections.abc import Callable
from math import prod
from typing import Any, Literal, cast

from radonite._arrays import Array, Shape, empty_beside, lend, lend_to_fill, library, shape_of
from radonite._native import Device, Grid, Scan
from radonite._operator import Operator

Precision = Literal["fast", "exact"]

# A compiled graph can hold only a name.
PLANS: "weakref.WeakValueDictionary[str, Plan]" = weakref.WeakValueDictionary()
_numbers = itertools.count()


def as_device(device: Device | str) -> Device:
    return device._usable() if isinstance(device, Device) else Device(device)


class Plan(Operator):
    """It pickles and copies as its settings, and is built again on first use in another process."""

    # Whether it maps volumes to projections, and its native methods in that direction and the other.
    _takes_volumes: bool
    _methods: tuple[str, str]

    def __init__(self, scan: Scan, grid: Grid | None, device: Device | str) -> None:
        if not isinstance(scan, Scan):
            raise TypeError(f"scan must be a radonite.Scan, but is a {type(scan).__name__}")
        if not isinstance(grid, Grid | None):
            raise TypeError(f"grid must be a radonite.Grid, but is a {type(grid).__name__}")
        self._scan, self._grid = scan, scan.default_grid() if grid is None else grid
        # Pickled, so that loading a plan opens no GPU.
        self._device: Device | bytes = as_device(device)
        self._settings: dict[str, Any] = {}
        self._start()

    def _start(self) -> None:
        self._built: tuple[int, Any] | None = None
        self._cache: dict[object, Any] = {}
        self._shapes = (self._grid.shape, self._scan.shape, self._grid._shape, self._scan._shape)
        self._name = f"{next(_numbers)} {type(self).__name__} {self._shapes}"
        PLANS[self._name] = self

    def _build(self) -> Any:
        raise NotImplementedError

    @property
    def _plan(self) -> Any:
        if self._built is None or self._built[0] != os.getpid():
            self._built = os.getpid(), self._build()
        return self._built[1]

    def __getstate__(self) -> dict[str, Any]:
        device = self._device if isinstance(self._device, bytes) else pickle.dumps(self._device)
        return {**self.__dict__, "_device": device, "_built": None, "_cache": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._start()

    @property
    def scan(self) -> Scan:
        """The rays."""
        return self._scan

    @property
    def grid(self) -> Grid:
        """The voxels."""
        return self._grid

    @property
    def device(self) -> Device:
        """Where it computes."""
        if isinstance(self._device, bytes):
            self._device = cast(Device, pickle.loads(self._device))
        elif self._built is not None and self._built[0] != os.getpid():
            self._device = self._device._usable()
        return self._device

    @property
    def domain_shape(self) -> Shape:
        return self._shapes[0 if self._takes_volumes else 1]

    @property
    def range_shape(self) -> Shape:
        return self._shapes[1 if self._takes_volumes else 0]

    def _match(self, is_volume: bool, given: Shape, name: str | None = None) -> tuple[Shape, Shape, Shape]:
        """For a volume or projections of this shape: the other's shape, and both as the native module takes them."""
        volume, projections, volume_3d, projections_3d = self._shapes
        own, other = (volume, projections) if is_volume else (projections, volume)
        own_3d, other_3d = (volume_3d, projections_3d) if is_volume else (projections_3d, volume_3d)
        batch, tail = given[: -len(own)], given[-len(own) :]
        if tail != own and len(given) == 2 and volume_3d[0] == projections_3d[1] == 1:
            image, sinogram = volume_3d[1:], projections_3d[::2]
            own, other = (image, sinogram) if is_volume else (sinogram, image)
        if tail != own:
            name = name or ("volume" if is_volume else "projections")
            raise ValueError(
                f"the shape of {name} is {list(given)}, but must be {list(own)}, after any axes of a batch"
            )
        count = prod(batch)
        return batch + other, (count * own_3d[0], *own_3d[1:]), (count * other_3d[0], *other_3d[1:])

    def _run(self, method: str, is_volume: bool, given: Array, out: Array | None = None) -> Array:
        """Has a native method fill `out`, or else a new array where the given one is."""
        name = "volume" if is_volume else "projections"
        shape, given_3d, out_3d = self._match(is_volume, shape_of(name, given))
        if out is None:
            out = cast(Array, empty_beside(given, shape))
        if given_3d[0] > 0:
            getattr(self._plan, method)(lend(name, given, given_3d), lend_to_fill("out", out, shape, out_3d))
        return out

    def _run_plainly(self, given: Array, is_transposed: bool) -> Array:
        method = getattr(self, self._methods[is_transposed])
        if getattr(method, "__module__", "").startswith("radonite."):
            return cast(Array, method(given))
        # A subclass's own method takes one array at a time.
        own, other = (self.range_shape, self.domain_shape) if is_transposed else (self.domain_shape, self.range_shape)
        members, out = (
            cast(Any, given).reshape(-1, *own),
            empty_beside(given, self._result_shape(shape_of("it", given), is_transposed)),
        )
        for member, result in zip(members, out.reshape(-1, *other), strict=True):
            method(member, out=result)
        return cast(Array, out)

    def _result_shape(self, given: Shape, is_transposed: bool) -> Shape:
        return self._match(self._takes_volumes != is_transposed, tuple(given))[0]

    def _map_members(self, apply: Callable[[Any], Any], given: Any, axes: int, is_transposed: bool) -> Any:
        """For an array whose first axes are mapped over, so that they are never taken for a member's own."""
        batch, shape = tuple(given.shape[:axes]), self._result_shape(given.shape[axes:], is_transposed)
        return apply(given.reshape(-1, *(self.range_shape if is_transposed else self.domain_shape))).reshape(
            batch + shape
        )

    def _apply(self, given: Any, is_transposed: bool) -> Any:
        if library(given, "torch", "Tensor"):
            from radonite.torch import _apply

            return _apply(self, given, is_transposed)
        if library(given, "jax", "Array"):
            return importlib.import_module("radonite.jax")._apply(self, is_transposed, given)
        return self._run_plainly(given, is_transposed)

    def _repr_svg_(self) -> str:
        return self.scan.to_svg(self.grid)

    def __repr__(self) -> str:
        named = "".join(
            f", {name}={value!r}" for name, value in self._settings.items() if name in ("model", "filter", "precision")
        )
        shapes = f"projections {self.scan.shape} and volume {self.grid.shape}"
        return f"<{type(self).__name__} of {shapes} on {self.device}{named}>"
