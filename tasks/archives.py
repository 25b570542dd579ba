"""Named sets whose images are not image files: STL-10's arrays and the head CT."""

import tarfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lprox.errors import InputError
from lprox.files import replacing
from tasks import downloads

STL_SHAPE = (3, 96, 96)
HOUNSFIELD_RANGE = (-1000, 1500)


def stl10(file: str) -> NDArray[np.uint8]:
    """The N×96×96×3 images of `train_X.bin` or `test_X.bin`, mapped and not read."""
    folder = downloads.local_folder("stl10")
    path = (folder or downloads.cache_folder() / "stl10") / file
    try:
        if not path.exists():
            path = _extract(file)
        return np.memmap(path, np.uint8, "r").reshape(-1, *STL_SHAPE).transpose(0, 3, 2, 1)  # stored by columns
    except InputError:
        raise
    except (KeyError, OSError, ValueError, EOFError, tarfile.TarError) as error:
        raise InputError(f"cannot read STL-10's {file}: {error}") from None


def _extract(file: str) -> Path:
    path = downloads.cache_folder() / "stl10" / file
    if not path.exists():
        with tarfile.open(downloads.fetch("stl10", "stl10_binary.tar.gz")) as archive:
            member = archive.extractfile(f"stl10_binary/{file}")
            assert member
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as partial:
                partial.write_bytes(member.read())
    return path


def ct_head() -> NDArray[Any]:
    """The slices, with air at 0 and dense bone at 1."""
    path = downloads.own_folder("ct-head") / "slices.npz"
    try:
        with np.load(path) as stored:
            return np.interp(stored["hu"], HOUNSFIELD_RANGE, (0, 1)).astype(np.float32)
    except (KeyError, OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read the array hu from {path}: {error}") from None
