import numpy as np
import pytest

from radonite import Fbp, Grid, Projector, Scan
from truth import error, noise

jax = pytest.importorskip("jax")
layers = pytest.importorskip("radonite.jax")

FAN = Scan("fan", 9, degrees=np.arange(5, 360, 40), source_to_axis=30, source_to_detector=45)


def test_jit_grad_and_vmap_agree_with_the_matrices(device):
    A, F = (plan(FAN, Grid((5, 6), 0.8), device=device, precision="exact") for plan in (Projector, Fbp))
    matrix = (F @ A @ A.T @ A)(np.eye(30).reshape(30, 5, 6)).reshape(30, 30).T

    def loss(image):
        return (layers.fbp(F, A(layers.adjoint(A, layers.project(A, image)))) ** 2).sum() / 2

    images = noise((4, 5, 6))
    found = jax.jit(jax.vmap(jax.grad(loss)))(images)
    assert error(found.reshape(4, 30), images.reshape(4, 30) @ matrix.T @ matrix) < 1e-4


def test_the_vectors_get_their_gradient(device):
    A, image = Projector(FAN, Grid((5, 6), 0.8), device=device, precision="exact"), noise((5, 6))
    found = jax.jit(jax.grad(lambda vectors: (layers.project(A, image, vectors) ** 2).sum() / 2))(FAN.vectors())
    assert error(found, A.vector_gradient(image, A(image))) < 1e-3


def test_an_immutable_array_is_not_overwritten(cpu):
    out = jax.numpy.zeros(FAN.shape)
    with pytest.raises(ValueError, match="immutable"):
        Projector(FAN, device=cpu).project(noise((9, 9)), out=out)
    assert not out.any()
