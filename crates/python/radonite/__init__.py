"""X-ray tomography on CUDA GPUs and CPUs.

Volumes are (z, y, x) and projections (view, row, column). Projections are line integrals, and every
algorithm returns float32 attenuation per unit of the length that the geometry was given in.
"""

from radonite._astra import from_astra
from radonite._corrections import Center, Corrected, Paganin, correct, find_center, with_poisson_noise
from radonite._direct import Fbp, Filtered, Fourier
from radonite._job import calibrate, reconstruct, reconstruct_batch, save_recipe, sweep
from radonite._native import VERSION as _VERSION
from radonite._native import Calibration, Device, Grid, Input, Isometry, Phantom, Scan, Sweep
from radonite._operator import Operator
from radonite._output import write
from radonite._projector import Projector
from radonite._solve import solve

__version__ = _VERSION
__all__ = [
    "Calibration",
    "Center",
    "Corrected",
    "Device",
    "Fbp",
    "Filtered",
    "Fourier",
    "Grid",
    "Input",
    "Isometry",
    "Operator",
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
    "with_poisson_noise",
    "write",
]

# Pickles name a class by its module, and the private ones may be renamed.
Center.__module__ = Corrected.__module__ = Paganin.__module__ = __name__
Fbp.__module__ = Fourier.__module__ = Projector.__module__ = __name__
