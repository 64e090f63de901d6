"""What every plan has."""

from typing import Literal

from radonite._native import Device, Grid, Scan

Precision = Literal["fast", "exact"]


def as_device(device: Device | str) -> Device:
    return device if isinstance(device, Device) else Device(device)


class Plan:
    def __init__(self, scan: Scan, grid: Grid | None, device: Device | str) -> None:
        if not isinstance(scan, Scan):
            raise TypeError(f"scan must be a radonite.Scan, but is a {type(scan).__name__}")
        self._scan, self._device = scan, as_device(device)
        self._grid = scan.default_grid() if grid is None else grid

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
        return self._device

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of projections {self.scan.shape} and volume {self.grid.shape} on {self.device}>"
