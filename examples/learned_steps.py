import torch

from lprox.learned import Learned
from lprox.method import METHODS
from lprox.optimiser import Optimiser


@METHODS.register("learned-steps")
class LearnedSteps(Learned, Optimiser):
    """Gradient descent with ten learned step sizes."""

    def build(self):
        return torch.nn.Embedding.from_pretrained(torch.full((10, 1), -4.0), freeze=False)

    def step(self, problem, state):
        size = self.network(state.k.long().clamp_max(9)).exp()
        return state.advance(state.x - size * problem.subgradient(state.x))
