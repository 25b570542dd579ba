"""Coil maps and the noise level, from centred k-space alone."""

import numpy as np

from lprox.errors import InputError
from lprox.masks import Mask
from tasks.arrays import Array

LEAST_CALIBRATION, MOST_CALIBRATION = 6, 24
GRID = 64
"""Maps are smooth, so ESPIRiT finds them on a grid of this side, which is many times faster than at full size."""


def centred_image(kspace: Array) -> Array:
    return np.fft.fftshift(np.fft.ifft2(np.fft.ifftshift(kspace, (-2, -1)), norm="ortho"), (-2, -1))


def centre_block(shape: tuple[int, ...], side: int) -> tuple[slice, slice]:
    rows, columns = (slice(size // 2 - side // 2, size // 2 - side // 2 + side) for size in shape[-2:])
    return rows, columns


def calibration_side(sampled: Mask, coils: int, name: str) -> int:
    """The side of the fully sampled square at the centre, up to what ESPIRiT needs."""
    sides = range(min(MOST_CALIBRATION, *sampled.shape), 0, -1)
    side = next((side for side in sides if sampled[centre_block(sampled.shape, side)].all()), 0)
    if coils > 1 and side < LEAST_CALIBRATION:
        raise InputError(
            f"{name} has {coils} coils but a fully sampled centre of only {side}×{side}, "
            f"and coil maps need {LEAST_CALIBRATION}×{LEAST_CALIBRATION}"
        )
    return side


def coil_maps(kspace: Array, side: int) -> Array:
    """Maps with Σ|map|² = 1. They take up the image's smooth phase too, less π/4.

    The image's real and imaginary parts are then nearly equal and positive, which is what priors for pictures expect.
    """
    coils, *shape = kspace.shape
    window = np.hanning(side + 2)[1:-1]
    coarse = np.zeros((coils, GRID, GRID), np.complex64)
    block = np.s_[:, *centre_block(coarse.shape, side)]
    coarse[block] = kspace[:, *centre_block(kspace.shape, side)]
    maps = np.ones_like(coarse)
    if coils > 1:
        from sigpy.mri.app import EspiritCalib

        order = np.argsort(-np.linalg.norm(coarse, axis=(1, 2)))  # it divides by the first coil, which may be dead
        maps[order] = EspiritCalib(
            coarse[order], side, kernel_width=min(6, side // 3 + 1), crop=0, show_pbar=False
        ).run()
    coarse[block] *= np.outer(window, window)
    phase = np.angle((maps.conj() * centred_image(coarse)).sum(0))
    maps = _enlarge(np.nan_to_num(maps * np.exp(1j * (phase - np.pi / 4))), shape)
    return (maps / np.maximum(np.linalg.norm(maps, axis=0), 1e-12)).astype(np.complex64)


def noise_level(kspace: Array, sampled: Mask) -> float:
    """σ of a real component, from the outermost tenth of the samples. What signal they hold makes it a little high."""
    rows, columns = np.nonzero(sampled)
    radius = np.hypot(rows / sampled.shape[0] - 0.5, columns / sampled.shape[1] - 0.5)
    outer = radius >= np.quantile(radius, 0.9)
    return float(np.median(np.abs(kspace[kspace.any((1, 2))][:, rows[outer], columns[outer]])) / np.sqrt(np.log(4)))


def _enlarge(planes: Array, shape: list[int]) -> Array:
    from scipy.ndimage import map_coordinates

    points = np.meshgrid(*((np.arange(n) - n // 2) * GRID / n + GRID // 2 for n in shape), indexing="ij")
    return np.stack([map_coordinates(plane, points, order=1, mode="grid-wrap") for plane in planes])
