"""The machine and the code that a result comes from."""

import argparse
import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

import lprox
from lprox.devices import choose_device, keep_freed_memory

LIBRARIES = ("lprox", "torch", "numpy", "scipy", "scikit-image", "pillow", "pandas", "deepinv")


def prepare_machine(arguments: argparse.Namespace) -> torch.device:
    """Apply `--threads` and `--device`."""
    keep_freed_memory()
    if arguments.threads:
        torch.set_num_threads(arguments.threads)
    return choose_device(arguments.device)


def library_versions() -> dict[str, str]:
    installed = {name: found.version for name in LIBRARIES for found in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **installed}


def commit() -> dict[str, Any] | None:
    """The commit of the checkout that this code runs from, if it runs from one."""
    root = Path(lprox.__file__).parent.parent
    if not (root / ".git").exists():
        return None

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", "-C", root, *arguments], text=True, stderr=subprocess.PIPE)

    try:
        return {"hash": git("rev-parse", "HEAD").strip(), "modified": bool(git("status", "--porcelain"))}
    except (OSError, subprocess.CalledProcessError):
        return None
