import torch

from lprox.objectives import Objective
from tasks.instance import Instance
from tasks.task import TASKS, GeneratedTask


class LogisticLoss(Objective):
    def __init__(self, rows):
        self.rows = rows

    def start(self):
        return torch.zeros_like(self.rows[:, 0])

    def objective(self, x):
        margins = (self.rows @ x[..., None])[..., 0]
        return torch.nn.functional.softplus(-margins).sum(1) + x.square().sum(1) / 2


@TASKS.register("logistic")
class Logistic(GeneratedTask):
    """Ridge logistic regression on random rows."""

    problems = (LogisticLoss,)

    def draw(self, rng, device):
        rows = rng.normal(0.3, 1, (50, 8)).astype("float32")
        return Instance([LogisticLoss(torch.from_numpy(rows)[None].to(device))], {"observed": rows})
