import tracemalloc
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose

from radonite import Device, Projector, Scan
from truth import noise

SHAPE = (2, 8, 8)


@pytest.fixture
def summing(device: Device) -> Projector:
    """Each of its eight views sums along y."""
    with pytest.warns(UserWarning, match="the same angle"):
        return Projector(Scan("parallel", (2, 8), degrees=[0] * 8), device=device, precision="exact")


class Foreign:
    """An array of an unknown library, which has only the first version of DLPack."""

    def __init__(self, values: Any) -> None:
        self.values = values

    def __dlpack__(self, stream: int | None = None) -> Any:
        return self.values.__dlpack__(stream=stream)

    def __dlpack_device__(self) -> Any:
        return self.values.__dlpack_device__()


def test_arrays_are_used_where_they_are(summing: Projector) -> None:
    volume, room = noise((3, 8, 8))[1:], np.full(130, np.nan, np.float32)
    volume.flags.writeable = False
    out = room[1:-1].reshape(8, 2, 8)
    assert summing.project(volume, out=out) is out
    assert_allclose(out[7], volume.sum(1), rtol=1e-5)
    assert np.isnan(room[[0, -1]]).all()


def test_any_dlpack_array_is_taken(summing: Projector) -> None:
    volume = noise(SHAPE)
    found: Any = summing.project(Foreign(volume))
    assert_allclose(found[0], volume.sum(1), rtol=1e-5)


@pytest.mark.parametrize(
    ("volume", "exception", "cause"),
    [
        (np.ones(SHAPE, np.uint16), TypeError, "volume must be float32, but is uint16"),
        (np.ones(SHAPE, np.complex64), TypeError, "volume must be float32, but is complex64"),
        (noise(SHAPE).tolist(), TypeError, "volume must be a NumPy, CuPy or PyTorch array, but is a list"),
        (noise((8, 8)), ValueError, r"shape of volume is \[8, 8\]"),
        (noise((8, 8, 2)), ValueError, r"shape of volume is \[8, 8, 2\], but must be \[2, 8, 8\]"),
        (Foreign(noise((8, 8, 2)).T), ValueError, "C-contiguous"),
    ],
)
def test_an_awkward_array_is_refused(summing: Projector, volume: Any, exception: type[Exception], cause: str) -> None:
    with pytest.raises(exception, match=cause):
        summing.project(volume)


@pytest.mark.parametrize(
    "volume",
    [
        noise(SHAPE).astype(float),
        noise(SHAPE).astype(">f4"),
        noise(SHAPE) > 0.5,
        noise((8, 8, 2)).T,
        noise(SHAPE)[::-1],
        np.broadcast_to(np.float32(1), SHAPE),
        np.ones(513, np.uint8)[1:].view(np.float32).reshape(SHAPE),
    ],
)
def test_other_floats_masks_and_strides_are_converted(summing, volume):
    assert_allclose(summing.project(volume)[0], volume.sum(1), rtol=1e-5, atol=1e-30)


def test_contiguous_float32_is_not_copied(cpu):
    projector = Projector(Scan("parallel", (64, 64), degrees=[0, 90]), device=cpu)
    volume = noise(projector.domain_shape)
    tracemalloc.start()
    projector.project(volume)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < volume.nbytes / 4


def test_an_output_must_be_free_to_write(summing: Projector) -> None:
    volume, frozen = noise(SHAPE), noise((8, 2, 8))
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="out is read-only"):
        summing.project(volume, out=frozen)
    with pytest.raises(ValueError, match="out shares memory with volume"):
        summing.project(volume, out=volume.reshape(8, 2, 8))
    with pytest.raises(ValueError, match="shape of out"):
        summing.project(volume, out=volume.copy())
