"""PnP-FBS exactly as Ryu et al. (2019) ran it."""

from typing import NamedTuple

from torch import Tensor

from lprox.errors import InputError
from lprox.fourier import ifft2
from lprox.method import METHODS, iters_option
from lprox.networks.network import Denoiser
from lprox.operators import MaskedFourier
from lprox.options import option
from lprox.problems import InverseProblem, Problem
from lprox.reconstructor import Reconstructor


class ComplexImage(NamedTuple):
    x: Tensor


@METHODS.register("pnp-fbs:recipe=ryu", order=4.5)
class RyuFBS(Reconstructor[ComplexImage]):
    """x⁺ = D(|x − α Aᴴ(Ax − b)|) from the complex zero-filled image, with D's input stretched to about [0, 1].

    It reproduces published numbers, and is slower and worse than plain `pnp-fbs`.
    """

    iters: int = iters_option(100)
    denoiser: str | None = option(default=None, help="one of Ryu et al.'s .pth files (required)")
    alpha: float = option(default=0.4, above=0, help="step size α")
    level: float = option(default=5 / 255, above=0, help="the σ that the denoiser was trained for")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.denoiser is None:
            raise InputError(
                "add denoiser=PATH, with a file from Pretrained_models/ at "
                "https://github.com/uclaopt/Provable_Plug_and_Play"
            )
        self.network = self.load(self.denoiser, Denoiser)

    def obstacle(self, problem: Problem) -> str | None:
        return None if isinstance(getattr(problem, "operator", None), MaskedFourier) else "needs Fourier data"

    def init(self, problem: InverseProblem) -> ComplexImage:
        return ComplexImage(ifft2(problem.observed))

    def step(self, problem: InverseProblem, state: ComplexImage) -> ComplexImage:
        assert isinstance(problem.operator, MaskedFourier)
        residual = problem.operator.forward(state.x) - problem.operator.mask * problem.observed
        v = (state.x - self.alpha * ifft2(residual)).abs()
        low, high = v.amin((1, 2, 3), keepdim=True), v.amax((1, 2, 3), keepdim=True)
        middle, scale = (low + high) / 2, (high - low).clamp_min(1e-12) / (1 + self.level / 2)
        denoised = self.network((v - middle) / scale + 0.5, v.new_full((), self.level))
        return ComplexImage(((denoised - 0.5) * scale + middle).to(state.x.dtype))

    def solution(self, state: ComplexImage) -> Tensor:
        return state.x.real
