"""Trains a filter and a small network, through FBP and a fan's projector, to reconstruct from few noisy views."""

import numpy as np
import torch

import radonite
from radonite.torch import LearnedFilter

place = "cuda" if radonite.Device().is_gpu else "cpu"
scan = radonite.Scan("fan", 64, degrees=np.arange(0, 360, 12), pixel_size=2, source_to_axis=150, source_to_detector=300)
grid = radonite.Grid((48, 48))
A, fbp = radonite.Projector(scan, grid), radonite.Fbp(scan, grid)
foams = torch.tensor(np.array([radonite.Phantom.foam(22, 60, seed).sample(grid) for seed in range(72)]), device=place)

torch.manual_seed(0)
first, nn = LearnedFilter(fbp).to(place), torch.nn
clean = nn.Sequential(nn.Conv2d(2, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 1, 3, padding=1)).to(place)


def measure(images: torch.Tensor) -> torch.Tensor:
    return A(images) + 1.5 * torch.randn(len(images), *scan.shape, device=place)


def reconstruct(sinograms: torch.Tensor) -> torch.Tensor:
    guess = first(sinograms)
    unexplained = fbp(sinograms - A(guess))
    return guess + clean(torch.stack([guess, unexplained], 1))[:, 0]


optimizer = torch.optim.Adam([*first.parameters(), *clean.parameters()], 0.02)
for _ in range(150):
    images = foams[torch.randint(64, (8,))]
    optimizer.zero_grad()
    nn.functional.mse_loss(reconstruct(measure(images)), images).backward()
    optimizer.step()

unseen = foams[64:]
plain, learned = (
    nn.functional.mse_loss(method(measure(unseen)), unseen).sqrt().item() for method in (fbp, reconstruct)
)
print(f"RMS error on unseen foams: FBP {plain:.3f}, learned {learned:.3f}")
assert learned < 0.7 * plain
