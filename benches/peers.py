"""Times other tools beside Radonite, on the workloads of `radonite bench`.

    peers.py cpu [RADONITE]   needs: pip install astra-toolbox itk-rtk
    peers.py gpu [RADONITE]   needs: pip install astra-toolbox, and CuPy

RADONITE is the path of the command.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

# A row of `radonite bench`, the peer, and its rate in GUPS.
Timing = tuple[str, str, float]

# The rows that are timed on one core.
ONE_CORE = ["H-fbp", "H-forward"]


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
    data = noise(side, side)
    yield "H-fbp", "ASTRA", rate(lambda: operator.reconstruct("FBP", data), side**3, 1)
    yield "H-forward", "ASTRA", rate(lambda: operator.FP(data), side**3, 1)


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

    yield "K-fbp", "RTK", run(itk.RTK.FDKConeBeamReconstructionFilter[image_type], True)
    forward = run(itk.RTK.JosephForwardProjectionImageFilter[image_type, image_type], False)
    yield "K-forward", "RTK", forward
    for name in ["KR-forward", "KR-adjoint", "KR-forward-planes", "KR-adjoint-planes"]:
        yield name, "RTK's projection of K", forward


def astra_scan(name: str, side: int, rows: int, views: int) -> Any:
    import astra

    if name.endswith("P"):
        return astra.create_proj_geom("parallel3d", 1, 1, rows, side, np.arange(views) * np.pi / views)
    angles = np.arange(views) * 2 * np.pi / views
    cone = astra.create_proj_geom("cone", 1.5, 1.5, rows, side, angles, 3 * side, 1.5 * side)
    if name.endswith("C"):
        return cone
    source, detector, across, up = np.split(astra.geom_2vec(cone)["Vectors"], 4, axis=1)

    def turned(first: Any, second: Any, degrees: float) -> tuple[Any, Any]:
        cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        return cosine * first + sine * second, cosine * second - sine * first

    if name == "L":
        ray, up = turned(-source / (3 * side), up / 1.5, 30)
        return astra.create_proj_geom("parallel3d_vec", rows, side, np.hstack([ray, 0 * detector, across / 1.5, up]))
    if name == "X":
        rise = np.outer(angles / (2 * np.pi) - 0.5, [0, 0, 300])
        source, detector = source + rise, detector + rise
    else:
        across, up = turned(across, up, 0.4)
        detector = detector - 6.8 * across
    return astra.create_proj_geom("cone_vec", rows, side, np.hstack([source, detector, across, up]))


def astra_on_the_gpu(name: str, side: int, rows: int, views: int) -> Iterator[Timing]:
    import astra
    import cupy

    scan, grid = astra_scan(name, side, rows, views), astra.create_vol_geom(side, side, rows)
    volume, projections = (cupy.random.random((rows, count, side), cupy.float32) for count in (side, views))
    updates = views * volume.size

    def waited(work: Callable[[], object], passes: int = 1) -> float:
        return rate(lambda: (work(), cupy.cuda.runtime.deviceSynchronize()), passes * updates, 1)

    def on_host(kind: str) -> Any:
        config = astra.astra_dict(kind)
        config["ProjectionDataId"] = astra.data3d.link("-sino", scan, projections.get())
        config["ReconstructionDataId"] = astra.data3d.link("-vol", grid, volume.get())
        return astra.algorithm.create(config)

    if name.startswith("I"):
        sirt = on_host("SIRT3D_CUDA")
        yield f"{name}-sirt", "ASTRA", waited(lambda: astra.algorithm.run(sirt, 20), 40)
    else:
        projector, direct = astra.create_projector("cuda3d", scan, grid), astra.projector3d
        forward = waited(lambda: direct.direct_FP(projector, volume, out=projections))
        back = waited(lambda: direct.direct_BP(projector, projections, out=volume))
        for model in ["", "-planes", "-fourier"]:
            yield f"{name}-forward{model}", "ASTRA", forward
            yield f"{name}-adjoint{model}", "ASTRA, not matched,", back
        # X-fbp has a longer helix than this one.
        if name != "X":
            yield f"{name}-fbp", "ASTRA, with no filter,", back
    if name == "C":
        fdk = on_host("FDK_CUDA")
        yield "C-fbp-host", "ASTRA", waited(lambda: astra.algorithm.run(fdk))
    astra.clear()


def main(device: str, command: str = "radonite") -> None:
    def bench(*arguments: str) -> Any:
        call = [command, "bench", "--json", *arguments]
        return json.loads(subprocess.run(call, check=True, stdout=subprocess.PIPE).stdout)

    if device == "cpu":
        timings = [*astra_on_one_core(), *rtk_on_all_cores()]
        on_all_cores = [name for name, _, _ in timings if name not in ONE_CORE]
        rows = bench("--device", "cpu", "--threads", "1", *ONE_CORE) + bench("--device", "cpu", *on_all_cores)
    else:
        scans = [("P", 2048, 64, 2048), ("IP", 512, 512, 512), ("IC", 512, 512, 512), ("R", 1024, 1024, 1023)]
        scans += [(name, 1024, 1024, 1024) for name in "CXL"]
        timings = [timing for scan in scans for timing in astra_on_the_gpu(*scan)]
        rows = bench("--device", "cuda")
    peers = {name: (peer, gups) for name, peer, gups in timings}
    for row in rows:
        line = f"{row['name']}: Radonite {row['milliseconds']:.1f} ms, {row['gups']:.2f} GUPS, error {row['error']:.1e}"
        if row["name"] in peers:
            peer, gups = peers[row["name"]]
            ratio = row["gups"] / gups
            line += f"; {peer} {ratio * row['milliseconds']:.0f} ms, {gups:.3f} GUPS; {ratio:.1f} times"
        print(line, flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1] not in ("cpu", "gpu"):
        sys.exit(__doc__)
    main(*sys.argv[1:])
