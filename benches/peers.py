"""Times other tools beside Radonite, on the workloads of `radonite bench`.

    peers.py cpu [RADONITE]   needs: pip install astra-toolbox itk-rtk
    peers.py gpu [RADONITE]   needs: pip install astra-toolbox, and CuPy

RADONITE is the path of the command.
"""

import itertools
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

# A row of `radonite bench`, the flags to run it with, the peer, and its rate in GUPS.
Timing = tuple[str, list[str], str, float]


def rate(work: Callable[[], object], updates: int, repeats: int = 3) -> float:
    """The median after a warm-up."""
    seconds = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return updates / float(np.median(seconds[1:])) / 1e9


def noise(*shape: int) -> Any:
    return np.random.default_rng(0).random(shape, np.float32)


def astra_on_one_core(side: int = 1024) -> Iterator[Timing]:
    """ASTRA's CPU code is 2D, so it gets one of the slices."""
    import astra

    scan = astra.create_proj_geom("parallel", 1, side, np.arange(side) * np.pi / side)
    operator = astra.OpTomo(astra.create_projector("linear", scan, astra.create_vol_geom(side, side)))
    data, flags = noise(side, side), ["--threads", "1"]
    yield "H-fbp", flags, "ASTRA", rate(lambda: operator.reconstruct("FBP", data), side**3, 1)
    yield "H-forward", flags, "ASTRA", rate(lambda: operator.FP(data), side**3, 1)


def rtk_on_all_cores(side: int = 256) -> Iterator[Timing]:
    import itk

    image_type, geometry = itk.Image[itk.F, 3], itk.RTK.ThreeDCircularProjectionGeometry.New()
    for view in range(side):
        geometry.AddProjection(3 * side, 4.5 * side, 360 * view / side)

    def cube(is_volume: bool) -> Any:
        image, size = itk.image_from_array(noise(side, side, side)), 1 if is_volume else 1.5
        image.SetSpacing([size, size, 1])
        image.SetOrigin([-size * (side - 1) / 2] * 2 + [-(side - 1) / 2 if is_volume else 0])
        return image

    def run(kind: Any, makes_volume: bool) -> float:
        job = kind.New()
        job.SetInput(0, cube(makes_volume))
        job.SetInput(1, cube(not makes_volume))
        job.SetGeometry(geometry)
        # A second update would find nothing to do.
        start = time.perf_counter()
        job.Update()
        return float(side**4 / (time.perf_counter() - start) / 1e9)

    yield "K-fbp", [], "RTK", run(itk.RTK.FDKConeBeamReconstructionFilter[image_type], True)
    yield "K-forward", [], "RTK", run(itk.RTK.JosephForwardProjectionImageFilter[image_type, image_type], False)


def astra_on_the_gpu(name: str, side: int, rows: int) -> Iterator[Timing]:
    import astra
    import cupy

    if name.endswith("P"):
        scan = astra.create_proj_geom("parallel3d", 1, 1, rows, side, np.arange(side) * np.pi / side)
    else:
        angles = np.arange(side) * 2 * np.pi / side
        scan = astra.create_proj_geom("cone", 1.5, 1.5, rows, side, angles, 3 * side, 1.5 * side)
    grid, updates = astra.create_vol_geom(side, side, rows), rows * side**3
    volume, projections = (cupy.random.random((rows, side, side), cupy.float32) for _ in range(2))

    def waited(work: Callable[[], object], passes: int = 1) -> float:
        return rate(lambda: (work(), cupy.cuda.runtime.deviceSynchronize()), passes * updates, 1)

    def on_host(kind: str) -> Any:
        config = astra.astra_dict(kind)
        config["ProjectionDataId"] = astra.data3d.link("-sino", scan, projections.get())
        config["ReconstructionDataId"] = astra.data3d.link("-vol", grid, volume.get())
        return astra.algorithm.create(config)

    if name.startswith("I"):
        sirt = on_host("SIRT3D_CUDA")
        yield f"{name}-sirt", [], "ASTRA", waited(lambda: astra.algorithm.run(sirt, 20), 40)
    else:
        projector, direct = astra.create_projector("cuda3d", scan, grid), astra.projector3d
        yield f"{name}-forward", [], "ASTRA", waited(lambda: direct.direct_FP(projector, volume, out=projections))
        unfiltered = waited(lambda: direct.direct_BP(projector, projections, out=volume))
        yield f"{name}-fbp", [], "ASTRA, with no filter,", unfiltered
    if name == "C":
        fdk = on_host("FDK_CUDA")
        yield "C-fbp-host", [], "ASTRA", waited(lambda: astra.algorithm.run(fdk))
    astra.clear()


def main(device: str, command: str = "radonite") -> None:
    if device == "cpu":
        peers = [astra_on_one_core(), rtk_on_all_cores()]
    else:
        scans = [("P", 2048, 64), ("C", 1024, 1024), ("IP", 512, 512), ("IC", 512, 512)]
        peers = [astra_on_the_gpu(*scan) for scan in scans]
    for name, flags, peer, peer_gups in itertools.chain(*peers):
        call = [command, "bench", name, "--json", "--device", "cpu" if device == "cpu" else "cuda", *flags]
        (row,) = json.loads(subprocess.run(call, check=True, stdout=subprocess.PIPE).stdout)
        ratio = row["gups"] / peer_gups
        print(
            f"{name}: Radonite {row['milliseconds']:.1f} ms, {row['gups']:.2f} GUPS, error {row['error']:.1e}; "
            f"{peer} {ratio * row['milliseconds']:.0f} ms, {peer_gups:.3f} GUPS; {ratio:.1f} times",
            flush=True,
        )


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1] not in ("cpu", "gpu"):
        sys.exit(__doc__)
    main(*sys.argv[1:])
