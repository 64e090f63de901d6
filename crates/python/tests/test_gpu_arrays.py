"""CuPy's and PyTorch's arrays stay on the GPU, and Radonite takes its turn on their stream."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

import truth
from radonite import Device, Fbp, Fourier, Projector, correct, solve
from test_arrays import Foreign
from truth import GRID, error

SCAN, PROJECTIONS = truth.scan_and_projections("parallel")
HALF_A_SECOND = 10**9  # in clock cycles


@dataclass
class Library:
    upload: Callable[[Any], Any]
    download: Callable[[Any], Any]
    new_stream: Callable[[], Any]
    keep_busy: Callable[[int], None]
    is_idle: Callable[[], bool]


@pytest.fixture(params=["cupy", "torch"])
def library(request: pytest.FixtureRequest, gpu: Device) -> Library:
    module = pytest.importorskip(request.param)
    cuda = module.cuda
    if request.param == "torch":
        return Library(
            upload=lambda values: module.from_numpy(values).cuda(),
            download=lambda tensor: tensor.cpu().numpy(),
            new_stream=lambda: cuda.stream(cuda.Stream()),
            keep_busy=cuda._sleep,
            is_idle=lambda: cuda.current_stream().query(),
        )
    source = 'extern "C" __global__ void spin(long long n) { for (n += clock64(); clock64() < n;); }'
    spin = module.RawKernel(source, "spin")
    return Library(
        upload=module.asarray,
        download=module.asnumpy,
        new_stream=lambda: cuda.Stream(non_blocking=True),
        keep_busy=lambda cycles: spin((1,), (1,), (np.int64(cycles),)),
        is_idle=lambda: cuda.get_current_stream().done,
    )


def test_results_are_of_the_callers_kind(gpu: Device, library: Library) -> None:
    projector = Projector(SCAN, GRID, device=gpu)
    # One float past the start of its allocation, as a slice may be.
    given = library.upload(np.append(np.float32(0), PROJECTIONS))[1:].reshape(SCAN.shape)
    for method in [Fbp(SCAN, GRID, device=gpu).run, Fourier(SCAN, GRID, device=gpu).run]:
        out = library.upload(np.zeros(1 + np.prod(GRID.shape), np.float32))[1:].reshape(GRID.shape)
        assert error(library.download(method(given, out=out)), truth.volume()) < 0.02
    volume = solve(projector, given, "cgls", iterations=15)
    assert (type(volume), volume.device) == (type(given), given.device)
    assert error(library.download(volume), truth.volume()) < 0.02
    assert error(projector.project(volume, out=np.empty_like(PROJECTIONS)), PROJECTIONS) < 0.01


@pytest.mark.parametrize("method", ["project", "adjoint", "backproject", "fbp"])
def test_work_takes_its_turn_on_the_callers_stream(gpu: Device, library: Library, method: str) -> None:
    work = Fbp(SCAN, GRID, device=gpu).run if method == "fbp" else getattr(Projector(SCAN, GRID, device=gpu), method)
    values = truth.volume() if method == "project" else PROJECTIONS
    expected = work(values)
    with library.new_stream():
        ready = library.upload(values)
        late, out, copy = 0 * ready, library.upload(0 * expected), library.upload(0 * expected)
        # The first round loads kernels, which makes the host wait.
        for cycles, factor in [(0, 1), (HALF_A_SECOND, 2)]:
            library.keep_busy(cycles)
            late += ready
            work(late, out=out)
            copy[...] = out
            was_idle = library.is_idle()
            assert error(library.download(copy), factor * expected) < 1e-3
    assert not was_idle, "the host waited for the GPU"


def test_an_unknown_library_is_waited_for(gpu: Device, library: Library) -> None:
    fbp = Fbp(SCAN, GRID, device=gpu)
    with library.new_stream():
        ready, out = library.upload(PROJECTIONS), library.upload(np.zeros(GRID.shape, np.float32))
        late = 0 * ready
        library.keep_busy(HALF_A_SECOND)
        late += ready
        fbp.run(Foreign(late), out=Foreign(out))
        assert error(library.download(out), truth.volume()) < 0.02


def test_what_needs_host_memory_says_so(cpu: Device, library: Library) -> None:
    on_gpu = library.upload(PROJECTIONS)
    with pytest.raises(ValueError, match="the data is on a GPU, but the device is the CPU"):
        Fbp(SCAN, device=cpu).run(on_gpu)
    with pytest.raises(ValueError, match="frames must be in host memory"):
        correct(on_gpu, SCAN, device=cpu)
