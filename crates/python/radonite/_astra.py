"""ASTRA's geometry dictionaries, read without ASTRA."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from radonite._native import Grid, Scan

_Geometry = Mapping[str, Any]
_FLAT = ("parallel", "parallel_vec", "fanflat", "fanflat_vec")
_SOLID = ("parallel3d", "parallel3d_vec", "cone", "cone_vec", "cyl_cone_vec")


def from_astra(proj_geom: _Geometry, vol_geom: _Geometry) -> tuple[Scan, Grid]:
    """The scan and the grid of ASTRA's `create_proj_geom` and `create_vol_geom`.

    A 3D volume is laid out as in ASTRA, and ASTRA's (row, view, column) projections need their first two axes swapped.
    A 2D geometry is mirrored in y, so that `image[None]` and `sinogram[:, None]` are its arrays, the same way up.
    """
    try:
        kind = proj_geom["type"]
        if kind not in _FLAT + _SOLID:
            raise ValueError(f"ASTRA's {kind!r} has no counterpart; the types that do are {', '.join(_FLAT + _SOLID)}")
        if (kind in _SOLID) != ("GridSliceCount" in vol_geom):
            raise ValueError(f"{kind!r} needs a {'3D' if kind in _SOLID else '2D'} volume geometry")
        beam: Literal["parallel", "cone"] = "parallel" if kind.startswith("parallel") else "cone"
        return (_solid if kind in _SOLID else _flat)(beam, proj_geom, vol_geom)
    except KeyError as error:
        raise ValueError(f"ASTRA's geometry lacks {error}; give the projection geometry, then the volume's") from None


def _solid(beam: Literal["parallel", "cone"], scan: _Geometry, volume: _Geometry) -> tuple[Scan, Grid]:
    radius = None
    if scan["type"] == "cyl_cone_vec":
        vectors, radii = np.hsplit(_listed(scan, 13), [12])
        radius = float(radii.mean())
        if not np.allclose(radii, radius, rtol=1e-6, atol=0):
            raise ValueError(f"a detector has one radius, but those of the views are {radii.min()} to {radii.max()}")
    elif scan["type"].endswith("_vec"):
        vectors = _listed(scan, 12)
    else:
        vectors = _circle(beam, scan, scan["DetectorSpacingX"], scan["DetectorSpacingY"])
    shape, sizes, middles = zip(*(_axis(volume, name) for name in "ZYX"), strict=True)
    detector = scan["DetectorRowCount"], scan["DetectorColCount"]
    return Scan.from_vectors(beam, detector, vectors, radius), Grid(shape, sizes, middles[::-1])


def _flat(beam: Literal["parallel", "cone"], scan: _Geometry, image: _Geometry) -> tuple[Scan, Grid]:
    (rows, height, y), (columns, width, x) = _axis(image, "Y"), _axis(image, "X")
    if scan["type"].endswith("_vec"):
        in_plane = _listed(scan, 6)
        vectors = np.zeros((len(in_plane), 12))
        vectors[:, [0, 1, 3, 4, 6, 7]] = in_plane
    else:
        vectors = _circle(beam, scan, scan["DetectorWidth"], 0)
    # The slice is as thick as the row is at the origin, which keeps the scale of ASTRA's 2D backprojection.
    vectors[:, 11] = width
    if beam == "cone":
        across = vectors[:, [7, 6]] * [1, -1]
        to_origin, to_detector = -vectors[:, :2], vectors[:, 3:5] - vectors[:, :2]
        vectors[:, 11] *= np.abs((to_detector * across).sum(1) / (to_origin * across).sum(1))
    vectors[:, 1::3] *= -1
    grid = Grid((1, rows, columns), (width, height, width), (x, -y, 0))
    return Scan.from_vectors(beam, (1, scan["DetectorCount"]), vectors), grid


def _listed(scan: _Geometry, count: int) -> Any:
    vectors = np.asarray(scan["Vectors"], float)
    if vectors.shape[1:] != (count,):
        raise ValueError(f"{scan['type']!r} needs {count} numbers per view, but its Vectors are {vectors.shape}")
    return vectors


def _circle(beam: str, scan: _Geometry, column_step: float, row_step: float) -> Any:
    angles = np.asarray(scan["ProjectionAngles"], float).ravel()
    sin, cos, zero = np.sin(angles), np.cos(angles), np.zeros_like(angles)
    outward, across, up = (np.column_stack(v) for v in ([sin, -cos, zero], [cos, sin, zero], [zero, zero, zero + 1]))
    source, detector = (scan["DistanceOriginSource"], scan["DistanceOriginDetector"]) if beam == "cone" else (1, 0)
    return np.hstack([source * outward, -detector * outward, column_step * across, row_step * up])


def _axis(volume: _Geometry, name: str) -> tuple[int, float, float]:
    """The count, the size and the middle of the voxels along one axis."""
    count = volume[{"X": "GridColCount", "Y": "GridRowCount", "Z": "GridSliceCount"}[name]]
    if count < 1:
        raise ValueError(f"ASTRA's volume has {count} voxels along {name}")
    window = volume.get("option", volume.get("options", {}))
    low, high = window.get(f"WindowMin{name}", -count / 2), window.get(f"WindowMax{name}", count / 2)
    return count, (high - low) / count, (low + high) / 2
