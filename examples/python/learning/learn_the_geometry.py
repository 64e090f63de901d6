"""Recovers each view's misplaced detector by gradient descent, from the projections of a known object."""

import numpy as np
import torch

import radonite
from radonite.torch import project

stated = radonite.Scan(
    "cone", (32, 32), degrees=np.arange(5, 360, 30), pixel_size=2, source_to_axis=90, source_to_detector=180
)
rows, columns = np.random.default_rng(0).normal(0, 1.5, (2, 12))
true = stated.replace(central_row_shifts=rows, center_shifts=columns, detector_roll_degrees=3)

A = radonite.Projector(stated, precision="exact")
volume = torch.from_numpy(radonite.Phantom.foam(11, 12).sample(A.grid))
measured = radonite.Projector(true, A.grid, precision="exact")(volume)

source, middle, u, v = torch.from_numpy(stated.vectors()).split(3, 1)
shifts, roll = torch.zeros(2, 12, 1, requires_grad=True), torch.zeros((), requires_grad=True)
optimizer = torch.optim.Adam([{"params": shifts, "lr": 0.2}, {"params": roll, "lr": 0.005}])
for _ in range(150):
    across, up = roll.cos() * u + roll.sin() * v, roll.cos() * v - roll.sin() * u
    vectors = torch.cat([source, middle - shifts[0] * up - shifts[1] * across, across, up], 1)
    optimizer.zero_grad()
    (project(A, volume, vectors) - measured).square().mean().backward()
    optimizer.step()

error = np.sqrt(np.mean((shifts.detach().numpy()[..., 0] - [rows, columns]) ** 2))
print(f"shifts of 1.5 pixels RMS are found to {error:.4f}, and a roll of 3° as {np.degrees(roll.item()):.3f}°")
assert error < 0.02
