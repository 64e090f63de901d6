from typing import Any

import numpy as np
import pytest

from radonite import Device, Grid, Projector, Scan
from truth import error, noise

torch = pytest.importorskip("torch")
layers = pytest.importorskip("radonite.torch")


def exact_projector(device: Device, beam: Any, side: int) -> Projector:
    cone: Any = {"source_to_axis": 4 * side, "source_to_detector": 5 * side} if beam == "cone" else {}
    scan = Scan(beam, (side, side + 2), degrees=7 + np.arange(side) * 360 / side, **cone)
    return Projector(scan, Grid((side - 2, side - 1, side)), device=device, precision="exact")


def tensor(device: Device, shape: tuple[int, ...], seed: int = 0) -> Any:
    return torch.from_numpy(noise(shape, seed)).to("cuda" if device.is_gpu else "cpu")


@pytest.mark.parametrize("beam", ["parallel", "cone"])
@pytest.mark.filterwarnings("ignore:.*double precision")
def test_every_entry_of_the_jacobian_matches_finite_differences(device: Device, beam: str) -> None:
    projector = exact_projector(device, beam, 5)
    for layer, shape in [(layers.project, projector.grid.shape), (layers.adjoint, projector.scan.shape)]:
        inputs = projector, tensor(device, shape).requires_grad_()
        # The map is linear, so a long step is exact, and keeps float32's rounding small.
        assert torch.autograd.gradcheck(layer, inputs, eps=0.5, atol=5e-5, rtol=0, nondet_tol=1e-6)


@pytest.mark.parametrize("beam", ["parallel", "cone"])
def test_the_gradient_of_a_loss_matches_finite_differences(device: Device, beam: str) -> None:
    projector = exact_projector(device, beam, 64)
    measured = tensor(device, (2, *projector.scan.shape), 1)

    def loss(volumes: Any) -> Any:
        transmission = torch.exp(-layers.project(projector, volumes).double() / 32)
        return (transmission - measured).square().sum()

    volumes = tensor(device, (2, *projector.grid.shape)).requires_grad_()
    (gradient,) = torch.autograd.grad(loss(volumes), volumes)
    for step in [0.005 * gradient / gradient.abs().max(), 0.005 * tensor(device, volumes.shape, 2)]:
        with torch.no_grad():
            measured_slope = (loss(volumes + step) - loss(volumes - step)) / 2
        mismatch = abs(float((gradient.double() * step).sum() / measured_slope) - 1)
        print(f"\n{beam} on {device}: the gradient is off by {mismatch:.1e}")
        assert mismatch < 1e-4


def test_second_derivatives_and_expanded_gradients_work(device: Device) -> None:
    projector = exact_projector(device, "cone", 8)
    volume = tensor(device, projector.grid.shape).requires_grad_()
    (gradient,) = torch.autograd.grad(layers.project(projector, volume).square().sum() / 2, volume, create_graph=True)
    gradient.sum().backward()
    expected = projector.adjoint(projector.project(np.ones(projector.grid.shape, np.float32)))
    assert error(volume.grad.cpu().numpy(), expected) < 5e-5


def test_a_gradient_is_never_dropped_in_silence(cpu: Device) -> None:
    projector = exact_projector(cpu, "cone", 8)
    with pytest.raises(ValueError, match="use radonite.torch"):
        projector.project(tensor(cpu, projector.grid.shape).requires_grad_())
    with pytest.raises(ValueError, match=r"must end in \(6, 7, 8\)"):
        layers.project(projector, tensor(cpu, (8, 7, 6)))
