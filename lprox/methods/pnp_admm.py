"""Plug-and-play ADMM."""

from typing import NamedTuple

import torch
from torch import Tensor

from lprox.method import METHODS, iters_option
from lprox.options import option
from lprox.problems import InverseProblem
from lprox.reconstructor import PlugAndPlay


class Split(NamedTuple):
    z: Tensor
    u: Tensor


@METHODS.register("pnp-admm", order=5)
class PnPADMM(PlugAndPlay[Split]):
    """x = prox_αℓ(z − u), z⁺ = D(x + u), u⁺ = u + x − z⁺.

    It has the fixed points of PnP-FBS, but stays stable at larger α. It needs the data term's prox.
    """

    iters: int = iters_option(20)
    alpha: float = option(default=1.5, above=0, search=(0.1, 30), help="weight α of the data term")

    def init(self, problem: InverseProblem) -> Split:
        z = problem.start()
        return Split(z, torch.zeros_like(z))

    def step(self, problem: InverseProblem, state: Split) -> Split:
        x = problem.data_prox(state.z - state.u, self.alpha)
        z = self.denoise(problem, x + state.u)
        return Split(z, state.u + x - z)
