"""Simulates a cone-beam scan of a head, and reconstructs it by FDK and by OS-SART. It needs only NumPy."""

import numpy as np

import radonite

scan = radonite.Scan(
    "cone", (64, 64), degrees=np.arange(0, 360, 4), pixel_size=1.5, source_to_axis=300, source_to_detector=450
)
projector = radonite.Projector(scan)
head = radonite.Phantom.shepp_logan(radius=30).sample(projector.grid)
projections = projector.project(head)

volumes = {
    "FDK": radonite.Fbp(scan).run(projections),
    "OS-SART": radonite.solve(projector, projections, "os-sart", iterations=20, bounds=(0, np.inf)),
}
for name, volume in volumes.items():
    print(f"{name} on {projector.device}: RMS error {np.sqrt(np.mean((volume - head) ** 2)):.4f}")
