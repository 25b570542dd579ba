"""Total variation, by forward differences with no wrap-around."""

from torch import Tensor
from torch.nn import functional as F

from lprox.problems import case_sums

GRADIENT_NORM_SQUARED = 8


def gradient(x: Tensor) -> tuple[Tensor, Tensor]:
    """The differences down and across, which are zero at the last row and column."""
    return F.pad(x.diff(dim=-2), (0, 0, 0, 1)), F.pad(x.diff(dim=-1), (0, 1))


def divergence(down: Tensor, across: Tensor) -> Tensor:
    """−∇ᵀ, for fields that are zero at the last row and column as those of `gradient` are."""
    result = down + across
    result[..., 1:, :] -= down[..., :-1, :]
    result[..., 1:] -= across[..., :-1]
    return result


def squared_length(down: Tensor, across: Tensor) -> Tensor:
    return down.square().addcmul_(across, across).sum(1, keepdim=True)


def isotropic_tv(x: Tensor) -> Tensor:
    """With all channels under one norm, so that they share their edges."""
    return case_sums(squared_length(*gradient(x)).sqrt())
