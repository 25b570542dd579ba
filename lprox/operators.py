"""Linear measurement operators on batches of real N×C×H×W images."""

import torch
from torch import Tensor


class Operator:
    """A, scaled so that ‖A‖ ≤ 1: a gradient step of 1 is then safe for every operator."""

    def forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def adjoint(self, y: Tensor) -> Tensor:
        raise NotImplementedError

    def normal(self, x: Tensor) -> Tensor:
        """AᵀA x."""
        return self.adjoint(self.forward(x))

    def resolvent(self, x: Tensor, t: Tensor | float) -> Tensor:
        """(I + t AᵀA)⁻¹ x."""
        raise NotImplementedError

    def direct(self, y: Tensor) -> Tensor:
        """The usual reconstruction without a prior."""
        return self.adjoint(y)


class MaskedFourier(Operator):
    """The unitary 2-D Fourier transform, kept where `mask` is true. DC is at index [0, 0].

    A real image has a Hermitian spectrum, so AᵀA is diagonal in Fourier space with weights
    (mask(k) + mask(−k)) / 2, and costs one real FFT each way.
    """

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask.float()
        mirrored = self.mask.flip(-2, -1).roll((1, 1), (-2, -1))
        self._weights = ((self.mask + mirrored) / 2)[..., : mask.shape[-1] // 2 + 1].contiguous()

    def forward(self, x: Tensor) -> Tensor:
        return self.mask * torch.fft.fft2(x, norm="ortho")

    def adjoint(self, y: Tensor) -> Tensor:
        return self.direct(self.mask * y)

    def normal(self, x: Tensor) -> Tensor:
        return _filter(x, self._weights)

    def resolvent(self, x: Tensor, t: Tensor | float) -> Tensor:
        return _filter(x, (1 + t * self._weights).reciprocal())

    def direct(self, y: Tensor) -> Tensor:
        """The real part of the zero-filled image. It keeps whatever `y` holds outside the mask."""
        return torch.fft.ifft2(y, norm="ortho").real.contiguous()


def _filter(x: Tensor, weights: Tensor) -> Tensor:
    return torch.fft.irfft2(torch.fft.rfft2(x) * weights, s=x.shape[-2:])
