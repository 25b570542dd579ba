"""Mirror descent with classical potentials."""

from typing import Literal

from lprox.method import METHODS
from lprox.mirror import AcceleratedMirrorDescent, MirrorDescent, MirrorState
from lprox.objectives import Objective, SplitObjective
from lprox.optimiser import MirrorMethod, Scheduled
from lprox.options import option
from lprox.potentials import Entropy, Euclidean, PNorm, Potential
from lprox.problems import Problem

SHAPES = {"quadratic": "weight", "pnorm": "p", "entropy": "beta"}


@METHODS.register("md", order=24)
class ClassicalMirrorDescent(MirrorMethod, Scheduled[MirrorState]):
    """x⁺ = ∇Φ*(∇Φ(x) − tₖ ∇f(x)). Worth it only when Φ matches the problem's geometry."""

    potential: Literal["quadratic", "euclidean", "pnorm", "entropy"] = option(default="quadratic", help="Φ")
    weight: float = option(default=0.3, above=0, search=(1e-3, 100), help="quadratic: ½‖x‖² + ½·weight·‖Kx‖²")
    p: float = option(default=1.5, above=1, most=10, search=(1.2, 3), help="pnorm: ½‖x‖ₚ²")
    beta: float = option(default=1.0, above=0, search=(0.03, 10), help="entropy: updates multiply above this size")

    def search_space(self) -> dict[str, tuple[float, float]]:
        unused = {name for kind, name in SHAPES.items() if kind != self.potential}
        return {name: span for name, span in super().search_space().items() if name not in unused}

    def obstacle(self, problem: Problem) -> str | None:
        lacks_split = self.potential == "quadratic" and not isinstance(problem, SplitObjective)
        return super().obstacle(problem) or (f"needs {SplitObjective.kind}" if lacks_split else None)

    def descent(self, problem: Objective) -> MirrorDescent:
        potential: Potential
        match self.potential:
            case "quadratic":
                assert isinstance(problem, SplitObjective)
                potential = problem.geometry(self.weight)
            case "euclidean":
                potential = Euclidean()
            case "pnorm":
                potential = PNorm(self.p)
            case "entropy":
                potential = Entropy(self.beta)
        return self.scheme(potential, self.schedule)


@METHODS.register("amd", order=25)
class ClassicalAcceleratedMirrorDescent(ClassicalMirrorDescent):
    """Accelerated mirror descent (Krichene et al. 2015): a mirror step averaged with a gradient step."""

    scheme = AcceleratedMirrorDescent
