"""Random ellipse phantoms."""

import numpy as np

from tasks.images import Pixels

SIDE = 256
MEAN_COUNT = 40


def phantom(seed: tuple[int, int]) -> Pixels:
    """Overlapping ellipses with values from −0.4 to 1, scaled to [0, 1]."""
    rng = np.random.default_rng(seed)
    rows, columns = (np.mgrid[:SIDE, :SIDE].astype(np.float32) + 0.5) * (2 / SIDE) - 1
    image = np.zeros((SIDE, SIDE), np.float32)
    for _ in range(max(1, rng.poisson(MEAN_COUNT))):
        value, angle = rng.uniform(-0.4, 1), rng.uniform(0, np.pi)
        (long, short), (row, column) = 0.2 * rng.exponential(size=2), rng.uniform(-0.9, 0.9, 2).tolist()
        cosine, sine = float(np.cos(angle)), float(np.sin(angle))
        along = (rows - row) * cosine + (columns - column) * sine
        across = (columns - column) * cosine - (rows - row) * sine
        image[(along / float(long)) ** 2 + (across / float(short)) ** 2 <= 1] += value
    return (image - image.min()) / (np.ptp(image) or 1)
