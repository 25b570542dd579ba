"""Any deepinv denoiser or torch module as a prior."""

import copy
import hashlib
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import torch
from torch import Tensor, nn

from lprox.errors import InputError
from lprox.networks.network import Denoiser
from lprox.plugins import describe

Maker = TypeVar("Maker", bound=Callable[[], nn.Module])

DENOISERS: dict[str, Callable[[], nn.Module]] = {}
PROBE_SIDE = 64


def register_denoiser(name: str) -> Callable[[Maker], Maker]:
    """Decorate a module, or a function that returns one, which `denoiser=name` then selects."""

    def register(make: Maker) -> Maker:
        DENOISERS[name] = make
        return make

    return register


class ForeignDenoiser(Denoiser):
    """A module that is called as module(x, σ), with one σ for each image, or as module(x).

    One that takes only grey images gets each channel on its own, and one that takes only colour gets grey thrice.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        try:
            entry = DENOISERS[name]
            self.module = (copy.deepcopy(entry) if isinstance(entry, nn.Module) else entry()).eval()
        except Exception as error:
            raise InputError(f"cannot make the denoiser {name}: {describe(error)}") from error
        self._takes_level = any(map(_is_level, list(inspect.signature(self.module.forward).parameters.values())[1:2]))
        # deepinv's denoisers take a vector of levels, and plain modules want to broadcast it.
        self._is_deepinv = any(cls.__module__.startswith("deepinv.") for cls in type(self.module).__mro__)
        self._channels, failure = [], "it returns another shape"
        for channels in 1, 3:
            probe = torch.rand(1, channels, PROBE_SIDE, PROBE_SIDE, generator=torch.Generator().manual_seed(0))
            try:
                with torch.no_grad():
                    self._channels += [channels] * (self._call(probe, torch.tensor(0.1)).shape == probe.shape)
            except Exception as error:
                failure = describe(error)
        if not self._channels:
            raise InputError(f"the denoiser {name} takes neither grey nor colour N×C×H×W images: {failure}")

    def forward(self, noisy: Tensor, level: Tensor) -> Tensor:
        if noisy.shape[1] in self._channels:
            return self._call(noisy, level)
        levels = level.expand(*noisy.shape[:2], 1, 1).reshape(-1, 1, 1, 1)
        planes = noisy.flatten(0, 1)[:, None].expand(-1, self._channels[0], -1, -1)
        return self._call(planes, levels).mean(1).reshape(noisy.shape)

    restore = forward

    def sha256(self) -> str:
        digest = hashlib.sha256(repr(self.module).encode())
        for tensor in self.module.state_dict().values():
            with suppress(AttributeError):  # a module may store more than tensors
                digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().tobytes())
        return digest.hexdigest()

    def _call(self, noisy: Tensor, level: Tensor) -> Tensor:
        # The copy drops what a module remembers between calls, as deepinv's TVDenoiser does its last result.
        module, noisy = copy.copy(self.module), noisy.clone()
        levels = level.expand(len(noisy), 1, 1, 1)
        return module(noisy, levels.flatten() if self._is_deepinv else levels) if self._takes_level else module(noisy)


def _is_level(parameter: inspect.Parameter) -> bool:
    """An optional second parameter may be a flag, unless its name says otherwise."""
    is_required = parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
    return is_required or bool(re.search("sigma|noise|level|std|ths", parameter.name))
