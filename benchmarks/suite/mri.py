"""Time, memory and error of every method on the built-in MR slice, and the time of the operators."""

from typing import Any, ClassVar

import torch

from benchmarks.plan import default_methods
from benchmarks.settings import Tuned
from lprox.devices import keep_freed_memory
from lprox.masks import MASKS
from lprox.operators import MaskedFourier
from lprox.problems import InverseProblem
from lprox.solve import Result, solve
from tasks.task import TASKS, case_rng

CPU = torch.device("cpu")


class Methods:
    params: ClassVar = default_methods(every=False)
    param_names: ClassVar = ["method"]

    def setup(self, method: str) -> None:
        self.instance = TASKS.create("mri:mask=radial").cases("builtin", "test")[0].build(0, CPU)
        self.method = Tuned.for_task("mri").create(method)

    def time_solve(self, method: str) -> None:
        self._solve()

    def peakmem_solve(self, method: str) -> None:
        self._solve()

    def track_mse(self, method: str) -> float:
        """asv takes a rise for a regression, so this is not PSNR."""
        return 10 ** (-self.instance.metrics(self._solve().x)["psnr"].item() / 10)

    track_mse.unit = "mean squared error"  # type: ignore[attr-defined]

    def _solve(self) -> Result:
        return solve(self.method, self.instance.problem, warm_up=False)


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
