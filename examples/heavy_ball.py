from lprox.method import METHODS, Extrapolated
from lprox.optimiser import Scheduled
from lprox.options import option


@METHODS.register("heavy-ball")
class HeavyBall(Scheduled):
    momentum: float = option(default=0.5, search=(0, 0.95))

    def init(self, problem):
        return Extrapolated.at(problem, problem.start())

    def step(self, problem, state):
        z = state.x - self.schedule(state.k) * problem.subgradient(state.z)
        return state.advance(z, self.momentum)
