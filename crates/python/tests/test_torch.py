from typing import Any

import numpy as np
import pytest

from radonite import Device, Fbp, Grid, Projector, Scan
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
    with pytest.raises(ValueError, match=r"must be \[6, 7, 8\]"):
        layers.project(projector, tensor(cpu, (8, 7, 6)))


FAN = Scan("fan", 9, degrees=np.arange(5, 360, 40), source_to_axis=30, source_to_detector=45)


def plans(device):
    return (plan(FAN, Grid((5, 6), 0.8), device=device, precision="exact") for plan in (Projector, Fbp))


def test_gradcheck_passes_with_its_defaults(device):
    A, F = plans(device)
    for operator in (A, A.T, F):
        given = tensor(device, (2, *operator.domain_shape)).double().requires_grad_()
        assert torch.autograd.gradcheck(operator, given, check_forward_ad=True)
        assert torch.autograd.gradgradcheck(operator, given)


def test_transforms_the_compiler_and_autocast(device):
    A, F = plans(device)
    images = tensor(device, (4, 5, 6))

    def loss(image):
        return layers.fbp(F, layers.project(A, image).sin()).square().sum()

    leaf = images.clone().requires_grad_()
    expected = torch.autograd.grad(loss(leaf), leaf)[0]
    compiled = torch.compile(loss, fullgraph=True, backend="inductor" if device.is_gpu else "aot_eager")
    for found in (
        torch.func.vmap(torch.func.grad(loss), 1)(images.movedim(0, 1)),
        torch.autograd.grad(compiled(leaf), leaf)[0],
    ):
        assert torch.allclose(found, expected, atol=1e-4)
    assert torch.allclose(torch.func.jacfwd(F)(A(images[0])), torch.func.jacrev(F)(A(images[0])), atol=1e-5)
    with torch.autocast(images.device.type, torch.bfloat16):
        rounded = leaf @ torch.eye(6, device=images.device)
        result = layers.Layer(A)(rounded)
    result.sum().backward()
    assert (rounded.dtype, result.dtype) == (torch.bfloat16, torch.float32) and leaf.grad.min() > 0


def test_a_learned_filter_starts_as_fbp(device):
    (_, F), sinograms = plans(device), tensor(device, (2, *FAN.shape))
    layer = layers.LearnedFilter(F).to(sinograms.device)
    assert torch.allclose(layer(sinograms), F(sinograms), atol=1e-5)
    layer(sinograms).square().sum().backward()
    assert layer.gains.grad[0] > 0


def test_the_vectors_get_the_gradient_that_differences_give(device):
    A, _ = plans(device)
    images, vectors = tensor(device, (2, 5, 6)), torch.tensor(FAN.vectors(), requires_grad=True)
    layers.project(A, images, vectors).square().sum().backward()
    step = torch.from_numpy(1e-4 * noise((9, 12)) * np.tile([1, 1, 0], 4))
    after, before = (
        layers.project(A, images, vectors + side * step).double().square().sum().item() for side in (1, -1)
    )
    assert (vectors.grad * step).sum().item() == pytest.approx((after - before) / 2, rel=0.02)


@pytest.mark.filterwarnings("ignore:Attempted to insert")
def test_tracers_see_the_work_and_mapped_axes_stay_apart(device):
    (A, _), image = plans(device), tensor(device, (5, 6))
    assert torch.allclose(torch.func.linearize(A, image)[1](2 * image), 2 * A(image))
    tangent = torch.compile(lambda x: torch.func.jvp(A, (x,), (x,))[1], backend="aot_eager")
    assert torch.allclose(tangent(image), A(image))
    assert torch.allclose(
        torch.compile(lambda x: (2 * A.T)(A(x)), backend="aot_eager", fullgraph=True)(image), 2 * A.T(A(image))
    )
    with pytest.raises(ValueError, match="shape"):
        torch.func.vmap(A)(image)
    slopes = torch.func.grad(lambda vectors: layers.project(A, image, vectors).sum())(torch.tensor(FAN.vectors()))
    assert error(slopes.numpy(), A.vector_gradient(image, torch.ones_like(A(image)))) < 1e-6


def test_a_subclass_keeps_its_own_methods_and_a_layer_its_weights(cpu):
    class Doubling(Projector):
        def project(self, volume, *, out=None):
            return super().project(2 * volume, out=out)

    own, images = Doubling(FAN, device=cpu), tensor(cpu, (3, 9, 9))
    own.model = own.T = "mine"
    assert torch.allclose(layers.project(own, images), 2 * Projector(FAN, device=cpu)(images))
    assert len(list(layers.Layer(torch.nn.Parameter(torch.ones(FAN.shape)) * own).parameters())) == 1
