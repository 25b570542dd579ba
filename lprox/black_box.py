"""Reconstructors that give an image in one call."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from lprox.errors import InputError, unknown
from lprox.method import METHODS
from lprox.options import class_for
from lprox.problems import InverseProblem
from lprox.reconstructor import Reconstructor

Function = TypeVar("Function", bound=Callable[..., Any])

INPUTS: dict[str, Callable[[InverseProblem], Tensor]] = {
    "observed": lambda problem: problem.observed,
    "mask": lambda problem: torch.as_tensor(problem.operator.mask).expand(problem.observed.shape),
    "direct": lambda problem: problem.start(),
    "noise": lambda problem: problem.noise.flatten().expand(len(problem.observed)),
}
"""What a function can ask for by name, with one entry for each case."""


class Image(NamedTuple):
    x: Tensor


class BlackBox(Reconstructor[Image]):
    """It is timed and scored as a whole, so its curve is one point, whatever iterations it takes inside."""

    @property
    def iterations(self) -> int:
        return 0

    def reconstruct(self, problem: InverseProblem) -> Tensor:
        raise NotImplementedError

    def init(self, problem: InverseProblem) -> Image:
        return Image(self.reconstruct(problem))


def black_box(name: str) -> Callable[[Function], Function]:
    """Register a function from measurements to an image. Its parameters that have defaults are its options.

    The others get NumPy copies of one case's `INPUTS`, and a first one by any other name gets `observed`.
    A function that takes `problem` gets the batched problem instead.
    """

    def register(function: Function) -> Function:
        parameters = inspect.signature(function).parameters.values()
        required = [p.name for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
        wanted = ["observed" if key == required[0] and key not in INPUTS else key for key in required]
        if not wanted:
            raise InputError(f"{function.__name__} needs a parameter for the measurements")
        for key in wanted:
            if key not in INPUTS:
                raise unknown(f"input of {function.__name__}", key, INPUTS)

        def reconstruct(self: BlackBox, problem: InverseProblem) -> Tensor:
            if required == ["problem"]:
                return function(problem, **self.settings())
            cases = zip(*(INPUTS[key](problem).numpy(force=True).copy() for key in wanted), strict=True)
            images = [torch.as_tensor(_image(function(*case, **self.settings()))) for case in cases]
            return torch.stack(images).to(problem.device, torch.float32)

        METHODS.register(name)(class_for(function, BlackBox, reconstruct=reconstruct))
        return function

    return register


def _image(returned: Any) -> Any:
    """C×H×W, from that or H×W."""
    values = returned.numpy(force=True) if isinstance(returned, Tensor) else np.asarray(returned)
    if values.dtype.kind != "f" or values.ndim not in (2, 3):
        raise InputError(f"expected a C×H×W or H×W image of floats, not {values.dtype} of shape {values.shape}")
    return np.ascontiguousarray(values.reshape(-1, *values.shape[-2:]))
