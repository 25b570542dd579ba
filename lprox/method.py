"""What a method is, and the registry of methods."""

from typing import Any, ClassVar, Generic, TypeVar

import torch
from torch import Tensor

from lprox.networks.network import Network
from lprox.networks.storage import Weights, load_weights
from lprox.options import Configurable, option
from lprox.problems import Problem
from lprox.registry import Registry

P = TypeVar("P", bound=Problem)
State = TypeVar("State", bound=tuple[Tensor, ...])
N = TypeVar("N", bound=Network)


class Method(Configurable, Generic[P, State]):
    """An algorithm, as `init` and `step` over a named tuple of tensors.

    `step` is pure: it changes none of its inputs, and never reads a tensor's value into Python.
    """

    needs: ClassVar[type[Problem]] = Problem

    def __post_init__(self) -> None:
        super().__post_init__()
        self.weights: dict[str, Weights[Network]] = {}
        """What `load` has read, by source."""

    @property
    def iterations(self) -> int:
        """The number of steps to take. A method without an `iters` option is done after `init`."""
        return getattr(self, "iters", 0)

    def obstacle(self, problem: Problem) -> str | None:
        """Why the method cannot run on `problem`, if it cannot."""
        return None if isinstance(problem, self.needs) else f"needs a problem of kind {self.needs.__name__}"

    def init(self, problem: P) -> State:
        raise NotImplementedError

    def step(self, problem: P, state: State) -> State:
        raise NotImplementedError

    def solution(self, state: State) -> Tensor:
        return state[0]

    def objective(self, problem: P, x: Tensor) -> Tensor | None:
        """What the method minimises, for each case, if it minimises anything."""
        return None

    def load(self, source: str, kind: type[N]) -> N:
        """Load a network that `solve` will move to the problem's device, and whose hash a run will record."""
        weights = self.weights[source] = load_weights(source, kind)
        return weights.network


def iters_option(default: int) -> Any:
    return option(default=default, least=0, help="iterations")


def counter(problem: Problem) -> Tensor:
    """An iteration count for a state to start from."""
    return torch.zeros((), device=problem.device)


METHODS: Registry[Method[Any, Any]] = Registry("method", "lprox.methods")
