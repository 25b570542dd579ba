"""Parallel-beam tomography, with deepinv's geometry and filtered back-projection."""

import math
import warnings
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lprox.operators import Operator


def padding(shape: tuple[int, int]) -> tuple[int, int, int, int]:
    """The margins, in `F.pad`'s order, that centre an image in a square as wide as its diagonal."""
    side = math.ceil(math.hypot(*shape)) + 2
    top, left = ((side - size) // 2 for size in shape)
    return left, side - shape[1] - left, top, side - shape[0] - top


@lru_cache(maxsize=4)
def physics(side: int, angles: int, device: torch.device) -> Any:
    """deepinv's unnormalised projector of the disc inside a square."""
    from deepinv.physics import Tomography

    return Tomography(angles, side, circle=True, normalize=False, device=device)


class Projection(Operator):
    """deepinv's projector for H×W images, divided by its norm. Sinograms are N×C×detectors×angles.

    Solvers apply it as a sparse matrix with the same entries, which is many times faster.
    """

    def __init__(self, shape: tuple[int, int], angles: int, device: torch.device) -> None:
        self._shape, self._angles, self._margins = shape, angles, padding(shape)
        self._side = shape[1] + sum(self._margins[:2])
        self._physics = physics(self._side, angles, device)
        matrix = self._matrix()
        probe = np.ones(matrix.shape[1])
        for _ in range(20):
            probe = matrix.T @ (matrix @ (probe / np.linalg.norm(probe)))
        self.norm = float(np.linalg.norm(probe) ** 0.5)
        self._forward, self._adjoint = (_to_torch(part / self.norm, device) for part in (matrix, matrix.T.tocsr()))

    def forward(self, x: Tensor) -> Tensor:
        return _apply(self._forward, x, (self._side, self._angles))

    def adjoint(self, y: Tensor) -> Tensor:
        return _apply(self._adjoint, y, self._shape)

    def direct(self, y: Tensor) -> Tensor:
        """Filtered back-projection: deepinv's ramp filter, then the adjoint."""
        return self.adjoint(self._physics.iradon.filter(y)) * (self.norm**2 * math.pi / (2 * self._angles))

    def _matrix(self) -> Any:
        """A ray is the sum of bilinear samples of the image, one pixel apart."""
        from scipy import sparse

        (height, width), side = self._shape, self._side
        centre = (side - 1) / 2
        along, across = np.mgrid[:side, :side] - centre
        rays = np.broadcast_to(np.arange(side), (side, side))
        blocks = []
        for angle in np.arange(self._angles) * np.pi / self._angles:
            row = np.cos(angle) * along - np.sin(angle) * across + centre - self._margins[2]
            column = np.cos(angle) * across + np.sin(angle) * along + centre - self._margins[0]
            block = sparse.csr_array((side, height * width))
            for i, j in np.ndindex(2, 2):
                r, c = np.floor(row).astype(int) + i, np.floor(column).astype(int) + j
                weight = (1 - abs(row - r)) * (1 - abs(column - c))
                inside = (r >= 0) & (r < height) & (c >= 0) & (c < width)
                block += sparse.csr_array((weight[inside], (rays[inside], (r * width + c)[inside])), block.shape)
            blocks.append(block)
        by_detector = np.arange(self._angles * side).reshape(self._angles, side).T.ravel()
        return sparse.vstack(blocks, format="csr")[by_detector]


def simulate(fine: Tensor, angles: int) -> Tensor:
    """The unnormalised sinogram of an H×W image from its 2H×2W version, so that no solver inverts its own model."""
    margins = padding((fine.shape[-2] // 2, fine.shape[-1] // 2))
    padded = F.pad(fine, [2 * margin for margin in margins])
    return F.avg_pool2d(physics(padded.shape[-1], angles, fine.device).A(padded), (2, 1)) / 2


def _to_torch(matrix: Any, device: torch.device) -> Tensor:
    starts, columns = (torch.from_numpy(part).int() for part in (matrix.indptr, matrix.indices))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "sparse support is in beta"
        return torch.sparse_csr_tensor(starts, columns, torch.from_numpy(matrix.data).float(), matrix.shape).to(device)


def _apply(matrix: Tensor, x: Tensor, shape: tuple[int, int]) -> Tensor:
    planes = [matrix @ plane for plane in x.float().reshape(-1, matrix.shape[1])]
    return torch.stack(planes).view(*x.shape[:2], *shape).to(x.dtype)
