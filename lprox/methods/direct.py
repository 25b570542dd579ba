"""Reconstructions that take no iterations."""

from typing import NamedTuple

from torch import Tensor

from lprox.method import METHODS
from lprox.options import option
from lprox.problems import InverseProblem
from lprox.reconstructor import PlugAndPlay, Reconstructor


class Image(NamedTuple):
    x: Tensor


@METHODS.register("zero-filled", order=1)
class ZeroFilled(Reconstructor[Image]):
    """The direct inverse, with no prior: the floor for every other method."""

    def init(self, problem: InverseProblem) -> Image:
        return Image(problem.start())


@METHODS.register("denoised", order=2)
class Denoised(PlugAndPlay[Image]):
    """One denoiser pass over the direct inverse. It removes noise, but cannot restore missing data."""

    strength: float = option(default=0.7, above=0, search=(0.05, 10.0), help="denoiser's σ over the noise level")

    def init(self, problem: InverseProblem) -> Image:
        return Image(self.denoise(problem, problem.start()))
