"""One training step through a fan's FBP and projector on a GPU, in Radonite and in ASTRA.

The step is the gradient of |A(FBP(y)) - y|² by a batch of sinograms y, so it takes all four linear maps. ASTRA gets the
tensors through DLPack with no copy, as tomosipo passes them, and its filter is done by PyTorch. Its pair is unmatched.
"""

import time
from collections.abc import Callable
from typing import Any

import astra
import numpy as np
import torch

import radonite

SIDE, COLUMNS, VIEWS, BATCH = 512, 768, 720, 16
TO_AXIS, TO_DETECTOR, PIXEL = 1000.0, 1500.0, 1.5


class ThroughAstra(torch.autograd.Function):  # type: ignore[misc]
    """A fan is a cone of one row there, so the batch goes through one by one."""

    @staticmethod
    def forward(ctx: Any, given: torch.Tensor, projector: int, is_backward: bool) -> torch.Tensor:
        ctx.projector, ctx.is_backward = projector, is_backward
        result = given.new_zeros(len(given), *((SIDE, SIDE) if is_backward else (VIEWS, COLUMNS)))
        for own, out in zip(given.detach().contiguous().split(1), result.split(1), strict=True):
            (astra.projector3d.direct_BP if is_backward else astra.projector3d.direct_FP)(projector, own, out=out)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return ThroughAstra.apply(gradient, ctx.projector, not ctx.is_backward), None, None


def with_astra() -> Callable[[torch.Tensor], torch.Tensor]:
    angles = np.linspace(0, 2 * np.pi, VIEWS, endpoint=False)
    scan = astra.create_proj_geom("cone", PIXEL, PIXEL, 1, COLUMNS, angles, TO_AXIS, TO_DETECTOR - TO_AXIS)
    projector = astra.create_projector("cuda3d", scan, astra.create_vol_geom(SIDE, SIDE, 1))
    ramp = torch.fft.rfftfreq(2 * COLUMNS, device="cuda") * np.pi / VIEWS

    def there_and_back(sinograms: torch.Tensor) -> torch.Tensor:
        filtered = torch.fft.irfft(torch.fft.rfft(sinograms, 2 * COLUMNS) * ramp)[..., :COLUMNS]
        return ThroughAstra.apply(ThroughAstra.apply(filtered, projector, True), projector, False)

    return there_and_back


def with_radonite() -> Any:
    degrees, grid = np.arange(VIEWS) * 360 / VIEWS, radonite.Grid((SIDE, SIDE))
    scan = radonite.Scan(
        "fan", COLUMNS, degrees=degrees, pixel_size=PIXEL, source_to_axis=TO_AXIS, source_to_detector=TO_DETECTOR
    )
    return radonite.Projector(scan, grid, device="cuda") @ radonite.Fbp(scan, grid, device="cuda")


def milliseconds(there_and_back: Callable[[torch.Tensor], torch.Tensor]) -> float:
    sinograms, times = torch.rand(BATCH, VIEWS, COLUMNS, device="cuda", requires_grad=True), []
    for _ in range(12):
        torch.cuda.synchronize()
        start = time.perf_counter()
        (there_and_back(sinograms) - sinograms).square().mean().backward()
        torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start))
    return float(np.median(times[2:]))


if __name__ == "__main__":
    print(f"Radonite {milliseconds(with_radonite()):.1f} ms", flush=True)
    print(f"ASTRA {milliseconds(with_astra()):.1f} ms")
