"""X-ray tomography on CUDA GPUs and CPUs.

Volumes are (z, y, x) and projections (view, row, column), float32 and C-contiguous. Projections are line integrals, and
every algorithm returns attenuation per unit of the length that the geometry was given in.
"""

from radonite._astra import from_astra
from radonite._corrections import Center, Corrected, Paganin, correct, find_center
from radonite._direct import Fbp, Fourier
from radonite._job import calibrate, reconstruct, reconstruct_batch, save_recipe, sweep
from radonite._output import write
from radonite._native import VERSION as _VERSION
from radonite._native import Calibration, Device, Grid, Input, Phantom, Scan, Sweep
from radonite._projector import Projector
from radonite._solve import solve

__version__ = _VERSION
__all__ = [
    "Calibration",
    "Center",
    "Corrected",
    "Device",
    "Fbp",
    "Fourier",
    "Grid",
    "Input",
    "Paganin",
    "Phantom",
    "Projector",
    "Scan",
    "Sweep",
    "calibrate",
    "correct",
    "find_center",
    "from_astra",
    "reconstruct",
    "reconstruct_batch",
    "save_recipe",
    "solve",
    "sweep",
    "write",
]

# Pickles name a class by its module, and the private ones may be renamed.
Center.__module__ = Corrected.__module__ = Paganin.__module__ = __name__
