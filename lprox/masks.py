"""k-space sampling masks of any size, with DC at index [0, 0]."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Shape = tuple[int, int]

CENTRE_SHARE = 0.25
"""The share of Cartesian lines that forms a fully sampled band at the centre."""


def cartesian(shape: Shape, rate: float, rng: np.random.Generator) -> Mask:
    """Whole columns: a central band, and others drawn with a density that falls with frequency.

    The rate is met to the nearest column.
    """
    distance = 2 * np.abs(np.fft.fftfreq(shape[1]))
    columns = _draw(distance, rate, CENTRE_SHARE, rng)
    return np.tile(columns, (shape[0], 1))


def random(shape: Shape, rate: float, rng: np.random.Generator) -> Mask:
    """Single points: a central disc, and others drawn with a density that falls with frequency."""
    distance = np.hypot(*_frequencies(shape)) * np.sqrt(2)
    return _draw(distance.ravel(), rate, CENTRE_SHARE**2, rng).reshape(shape)


def radial(shape: Shape, rate: float, rng: np.random.Generator) -> Mask:
    """Evenly spaced spokes through DC at a random rotation, trimmed at their tips to meet the rate."""
    count = _count(rate, shape[0] * shape[1])
    rows, columns = _frequencies(shape)
    angle, radius = np.arctan2(rows, columns), np.hypot(rows, columns)
    rotation = rng.uniform(0, np.pi)

    def spokes(n: int) -> Mask:
        nearest = rotation + np.round((angle - rotation) * n / np.pi) * np.pi / n
        sine, cosine = np.sin(nearest), np.cos(nearest)
        # A digital line: within half a sample of the spoke along one of the two axes.
        half_width = np.maximum(np.abs(cosine) / shape[0], np.abs(sine) / shape[1]) / 2
        return np.abs(rows * cosine - columns * sine) <= half_width

    low, high = 0, 4 * max(shape)  # so many spokes cover every point
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if spokes(middle).sum() >= count else (middle, high)
    return _smallest(np.where(spokes(high), radius, np.inf).ravel(), count).reshape(shape)


MASKS: dict[str, Callable[[Shape, float, np.random.Generator], Mask]] = {
    "cartesian": cartesian,
    "radial": radial,
    "random": random,
}


def _frequencies(shape: Shape) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    return np.fft.fftfreq(shape[0])[:, None], np.fft.fftfreq(shape[1])[None, :]


def _count(rate: float, size: int) -> int:
    return max(1, round(rate * size))


def _smallest(keys: NDArray[np.floating], count: int) -> Mask:
    chosen = np.zeros(keys.size, dtype=bool)
    chosen[np.argsort(keys, kind="stable")[:count]] = True
    return chosen


def _draw(distance: NDArray[np.floating], rate: float, centre: float, rng: np.random.Generator) -> Mask:
    """Sample without replacement, by an exponential race, with weights (0.1 + distance)⁻²."""
    count = _count(rate, distance.size)
    keys = rng.exponential(size=distance.size) * (0.1 + distance) ** 2
    keys[_smallest(distance, _count(centre, count))] = -1
    return _smallest(keys, count)
