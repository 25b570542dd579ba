"""The orthonormal discrete cosine transform, which diagonalises symmetric filters with mirrored edges."""

from functools import lru_cache

import torch
from torch import Tensor


@lru_cache(maxsize=16)
def dct_matrix(size: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Row k is the cosine of frequency πk/size. For three colours, the rows are brightness and two contrasts."""
    n = torch.arange(size, dtype=torch.float64)
    rows = torch.cos(torch.pi * n[:, None] * (n + 0.5) / size)
    return (rows / rows.norm(dim=1, keepdim=True)).to(device, dtype)


def mix_channels(x: Tensor, inverse: bool = False) -> Tensor:
    """The transform along the channels of N×C×H×W images."""
    if x.shape[1] == 1:
        return x
    matrix = dct_matrix(x.shape[1], x.device, x.dtype)
    return ((matrix.T if inverse else matrix) @ x.flatten(2)).view(x.shape)


def cosine_filter(x: Tensor, spectrum: Tensor) -> Tensor:
    """Multiply by `spectrum` in the cosine basis of channels, rows and columns."""
    rows, columns = (dct_matrix(size, x.device, x.dtype) for size in x.shape[-2:])
    coefficients = rows @ mix_channels(x) @ columns.T
    return mix_channels(rows.T @ (coefficients * spectrum) @ columns, inverse=True)
