"""SIRT in three lines of operators."""

import numpy as np

import radonite

scan = radonite.Scan("parallel", 96, degrees=np.arange(0, 180, 2))
A, head = radonite.Projector(scan), radonite.Phantom.shepp_logan(radius=44)
sinogram, x = head.project(scan), np.zeros(A.domain_shape)

step = 1 / A.T(np.ones(A.range_shape)) * A.T * (1 / A(np.ones(A.domain_shape)).clip(1e-6))
for _ in range(100):
    x += step(sinogram - A(x))

residual = np.linalg.norm(sinogram - A(x)) / np.linalg.norm(sinogram)
print(f"residual {residual:.4f}, and the brain reads {x[30:34, 46:50].mean():.3f}")
assert residual < 0.05
