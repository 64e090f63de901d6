"""Another thread sees each call start, which shows that the GIL is free, and then presses Ctrl-C."""

import os
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Thread

import numpy as np
import pytest

from radonite import Device, Fbp, Fourier, Grid, Phantom, Projector, Scan, solve
from truth import error, noise

SMALL = Scan("parallel", (4, 32), degrees=np.arange(0, 180, 4))


def interrupt(work: Callable[[], object], has_started: Callable[[], object]) -> None:
    def press() -> None:
        while not has_started():
            time.sleep(0.001)
        signal.raise_signal(signal.SIGINT)

    # A process that was started in the background ignores the signal.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Thread(target=press, daemon=True).start()
            work()
    finally:
        signal.signal(signal.SIGINT, handler)


def after(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() > end


def parallel(views: int, rows: int) -> Scan:
    return Scan("parallel", (rows, 256), degrees=np.arange(views) * 180 / views)


def test_ctrl_c_stops_a_projection() -> None:
    projector = Projector(parallel(2048, 32), device=Device("cpu", threads=1))
    volume, out = noise(projector.grid.shape), np.zeros(projector.scan.shape, np.float32)
    interrupt(lambda: projector.project(volume, out=out), lambda: out[0, 0, 128])
    assert not out[-1].any()


def test_ctrl_c_stops_fbp() -> None:
    fbp = Fbp(parallel(4096, 32), device=Device("cpu", threads=1))
    unit_cylinder = 2 * np.sqrt(np.maximum(100**2 - (np.arange(256) - 127.5) ** 2, 0))
    projections, out = np.full(fbp.scan.shape, unit_cylinder, np.float32), np.zeros(fbp.grid.shape, np.float32)
    interrupt(lambda: fbp.run(projections, out=out), lambda: out[0, 128, 128])
    assert out[0, 128, 128] < 0.9


def test_ctrl_c_stops_fourier_inversion() -> None:
    fourier = Fourier(parallel(128, 512), device=Device("cpu", threads=1))
    projections, out = noise(fourier.scan.shape), np.zeros(fourier.grid.shape, np.float32)
    interrupt(lambda: fourier.run(projections, out=out), lambda: out[0, 128, 128])
    assert not out[-1].any()


def test_ctrl_c_stops_a_solver(device: Device) -> None:
    projector, out = Projector(SMALL, device=device), np.zeros((4, 32, 32), np.float32)
    interrupt(lambda: solve(projector, noise(SMALL.shape), "sirt", iterations=10**12, out=out), after(0.2))
    assert not out.any()


def test_ctrl_c_leaves_a_phantom_behind() -> None:
    head, grid, start = Phantom.shepp_logan(100), Grid((32, 256, 256)), time.monotonic()
    head.sample(grid)
    whole, start = time.monotonic() - start, time.monotonic()
    interrupt(lambda: head.sample(Grid((512, 256, 256))), after(0.05))
    assert time.monotonic() - start < 0.2 + 4 * whole


def test_threads_share_a_plan(device: Device) -> None:
    projector = Projector(SMALL, device=device, precision="exact")
    volumes = [noise(projector.grid.shape, seed) for seed in range(16)]
    with ThreadPoolExecutor(4) as threads:
        for volume, found in zip(volumes, list(threads.map(projector.project, volumes)), strict=True):
            assert error(found, projector.project(volume)) < 1e-6


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_builds_its_plan_again(cpu: Device) -> None:
    inherited, volume = Projector(SMALL, device=cpu), noise((4, 32, 32))
    expected = inherited.project(volume)
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        return
    status = 1
    try:
        signal.alarm(30)
        plans = inherited, Projector(SMALL, device=cpu)
        status = int(any(error(plan.project(volume), expected) > 1e-6 for plan in plans))
    finally:
        os._exit(status)
