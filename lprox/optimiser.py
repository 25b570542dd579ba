"""What the methods that minimise a task's own objective have in common."""

from typing import ClassVar
from weakref import WeakKeyDictionary

from torch import Tensor

from lprox.method import Method, State, iters_option
from lprox.mirror import MirrorDescent, MirrorState
from lprox.objectives import Objective
from lprox.options import option
from lprox.schedules import Falling


class Optimiser(Method[Objective, State]):
    needs = Objective

    iters: int = iters_option(10)

    def objective(self, problem: Objective, x: Tensor) -> Tensor:
        return problem.objective(x)


class Scheduled(Optimiser[State]):
    """An optimiser whose step size is tₖ = rate·decayᵏ/(1 + k)^power."""

    rate: float = option(default=0.05, above=0, search=(1e-4, 30), help="the first step size")
    decay: float = option(default=1.0, above=0, most=1, search=(0.4, 1), help="its factor for each step")
    power: float = option(default=0.0, least=0, search=(0, 1.5), help="it also falls as (1 + k) to this power")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.schedule = Falling(self.rate, self.decay, self.power)


class MirrorMethod(Optimiser[MirrorState]):
    """An optimiser that is `scheme` with a potential and step sizes of its own."""

    scheme: ClassVar[type[MirrorDescent]] = MirrorDescent

    def __post_init__(self) -> None:
        super().__post_init__()
        self.descents: WeakKeyDictionary[Objective, MirrorDescent] = WeakKeyDictionary()

    def descent(self, problem: Objective) -> MirrorDescent:
        raise NotImplementedError

    def init(self, problem: Objective) -> MirrorState:
        # A potential can depend on the problem, so it is made here, on the clock, and kept for that problem's steps.
        self.descents[problem] = self.descent(problem)
        return self.descents[problem].init(problem)

    def step(self, problem: Objective, state: MirrorState) -> MirrorState:
        return self.descents[problem].step(problem, state)
