"""Plug-and-play forward-backward splitting."""

from torch import Tensor

from lprox.method import METHODS, Extrapolated, iters_option
from lprox.problems import InverseProblem
from lprox.reconstructor import ForwardBackward, PlugAndPlay


@METHODS.register("pnp-fbs", order=4)
class PnPFBS(ForwardBackward, PlugAndPlay[Extrapolated]):
    """z⁺ = D(x − α ∇ℓ(x)), x⁺ = z⁺ + β (z⁺ − z). It needs only the operator's gradient, not its prox."""

    iters: int = iters_option(20)

    def prox(self, problem: InverseProblem, v: Tensor) -> Tensor:
        return self.denoise(problem, v)
