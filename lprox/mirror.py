"""Mirror descent and its accelerated form, for any potential and step sizes."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from lprox.method import counter
from lprox.objectives import Objective
from lprox.potentials import Potential
from lprox.schedules import Schedule

R = 3


class MirrorState(NamedTuple):
    x: Tensor
    z: Tensor  # ∇Φ*(w), which is x itself without acceleration
    w: Tensor
    k: Tensor


@dataclass(frozen=True)
class MirrorDescent:
    """w⁺ = w − tₖ ∇f(x), x⁺ = ∇Φ*(w⁺), from w = ∇Φ(x₀).

    With `remap`, w is computed afresh as ∇Φ(x) in each step. That changes nothing if the two maps are exact
    inverses, and otherwise lets their error pile up.
    """

    potential: Potential
    schedule: Schedule
    remap: bool = False

    def init(self, problem: Objective) -> MirrorState:
        x = problem.start()
        return MirrorState(x, x, self.potential.to_dual(x), counter(problem))

    def step(self, problem: Objective, state: MirrorState) -> MirrorState:
        w = self.dual(state) - self.schedule(state.k) * problem.subgradient(state.x)
        x = self.potential.to_primal(w)
        return MirrorState(x, x, w, state.k + 1)

    def dual(self, state: MirrorState) -> Tensor:
        return self.potential.to_dual(state.z) if self.remap else state.w


@dataclass(frozen=True)
class AcceleratedMirrorDescent(MirrorDescent):
    """Krichene, Bayen and Bartlett's scheme (2015), with r = 3 and λₖ = r/(r + k), for k = 0, 1, …:

    x = λₖ z + (1 − λₖ) x̃, w⁺ = w − (k tₖ/r) ∇f(x), z⁺ = ∇Φ*(w⁺), x̃⁺ = x − γ tₖ ∇f(x).
    """

    gamma: float = 1

    def step(self, problem: Objective, state: MirrorState) -> MirrorState:
        x = state.x.lerp(state.z, R / (R + state.k))
        descent = self.schedule(state.k) * problem.subgradient(x)
        w = self.dual(state) - state.k / R * descent
        return MirrorState(x.sub(descent, alpha=self.gamma), self.potential.to_primal(w), w, state.k + 1)
