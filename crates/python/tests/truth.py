"""Gaussian blobs, whose line integrals are known in closed form. Nothing here is computed by Radonite."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from radonite import Grid, Scan

Floats = NDArray[np.float32]

# Centre (x, y, z), width and peak. They have no symmetry, so a flipped or swapped axis shows.
BLOBS = [((4.0, -2.0, 1.5), 3.0, 0.05), ((-5.0, 3.0, -1.0), 2.5, 0.03)]
GRID = Grid((44, 64, 60), 0.5)


def volume(grid: Grid = GRID) -> Floats:
    axes = zip(grid.shape, grid.voxel_size, grid.center_xyz[::-1], strict=True)
    z, y, x = np.meshgrid(*(middle + (np.arange(n) - (n - 1) / 2) * size for n, size, middle in axes), indexing="ij")
    points = np.stack([x, y, z], -1)
    return _blobs(lambda center: ((points - center) ** 2).sum(-1), lambda _: 1.0)


def rays(beam: str, shape: tuple[int, int], vectors: Any) -> tuple[Any, Any]:
    """Each pixel's position and the unit direction of its ray, (view, row, column, xyz)."""
    first, middle, u, v = (vectors[:, None, None, at : at + 3] for at in (0, 3, 6, 9))
    rows, columns = (np.arange(n) - (n - 1) / 2 for n in shape)
    pixels = middle + rows[:, None, None] * v + columns[:, None] * u
    directions = pixels - first if beam == "cone" else first
    return pixels, directions / np.linalg.norm(directions, axis=-1, keepdims=True)


def projections(beam: str, shape: tuple[int, int], vectors: Any) -> Floats:
    pixels, directions = rays(beam, shape, vectors)
    return _blobs(
        lambda center: (np.cross(pixels - center, directions) ** 2).sum(-1), lambda width: width * np.sqrt(2 * np.pi)
    )


def circle(beam: str, radians: Any, pixel: float, columns_past_middle: float = 0.0) -> Any:
    """The vectors of a circular scan. A cone's source is 100 from the axis and 150 from the detector."""
    sin, cos, zero = np.sin(radians), np.cos(radians), np.zeros(len(radians))
    outward, u = np.column_stack([sin, -cos, zero]), pixel * np.column_stack([cos, sin, zero])
    source, detector = (100 * outward, -50 * outward) if beam == "cone" else (outward, 0 * outward)
    return np.hstack([source, detector - columns_past_middle * u, u, np.column_stack([zero, zero, zero + pixel])])


def scan_and_projections(beam: Any, views: int = 120, columns_past_middle: float = 0.0) -> tuple[Scan, Floats]:
    """A full turn that sees all of GRID, with pixels as wide as its voxels."""
    radians, shape = np.arange(views) * 2 * np.pi / views, (56, 96)
    vectors = circle(beam, radians, 0.75 if beam == "cone" else 0.5, columns_past_middle)
    return Scan.from_vectors(beam, shape, vectors), projections(beam, shape, vectors)


def noise(shape: tuple[int, ...], seed: int = 0) -> Floats:
    return np.random.default_rng(seed).random(shape, np.float32)


def error(found: Any, expected: Any) -> float:
    """Relative L2."""
    assert found.shape == expected.shape
    return float(np.linalg.norm(np.asarray(found, float) - expected) / np.linalg.norm(np.asarray(expected, float)))


def _blobs(squared_distance: Any, length: Any) -> Floats:
    parts = [peak * length(width) * np.exp(-squared_distance(at) / (2 * width**2)) for at, width, peak in BLOBS]
    return np.asarray(sum(parts), np.float32)
