"""Time, memory and error of each task's default methods on its first built-in case, and the time of the operators."""

from typing import Any, ClassVar

import torch

from benchmarks.plan import default_methods
from benchmarks.settings import Tuned
from lprox.devices import keep_freed_memory
from lprox.masks import MASKS
from lprox.operators import MaskedFourier
from lprox.optimiser import Optimiser
from lprox.problems import InverseProblem
from lprox.solve import Result, solve
from tasks.task import TASKS, case_rng

CPU = torch.device("cpu")


PAIRS = [f"{task}/{method}" for task in TASKS.names() for method in default_methods(TASKS.create(task))]


class Pairs:
    params: ClassVar = PAIRS
    param_names: ClassVar = ["pair"]

    def setup(self, pair: str) -> None:
        task, method = pair.split("/")
        self.instance = TASKS.create(task).cases("builtin", "test")[0].build(0, CPU)
        self.method = Tuned.for_task(task).create(method)

    def time_solve(self, pair: str) -> None:
        self._solve()

    def peakmem_solve(self, pair: str) -> None:
        self._solve()

    def track_error(self, pair: str) -> float:
        """An optimiser's gap or a reconstructor's MSE. asv takes a rise for a regression, so it is not PSNR."""
        x = self._solve().x
        if isinstance(self.method, Optimiser):
            return self.instance.gap(x).item()
        return 10 ** (-self.instance.metrics(x)["psnr"].item() / 10)

    def _solve(self) -> Result:
        return solve(self.method, self.instance.problem(self.method.needs), warm_up=False)


class DataTerm:
    params: ClassVar[Any] = [256, 1024]
    param_names: ClassVar = ["side"]

    def setup(self, side: int) -> None:
        keep_freed_memory()
        operator = MaskedFourier(torch.from_numpy(MASKS["random"]((side, side), 0.3, case_rng(0))))
        self.x = torch.rand(1, 1, side, side)
        self.problem = InverseProblem(operator, operator.forward(self.x), 0)

    def time_gradient(self, side: int) -> None:
        self.problem.data_gradient(self.x)

    def time_prox(self, side: int) -> None:
        self.problem.data_prox(self.x, 1.0)
