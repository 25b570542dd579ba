"""What `--data` names: the built-in pictures, a named set, or a file or folder."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import numpy as np

from lprox.errors import InputError, unknown
from tasks import archives, builtin, downloads, ellipses
from tasks.images import SUFFIXES, Pixels, fingerprint, from_bytes, image_files, read_image

Split = Literal["train", "validation", "test"]

EVERY_SPLIT: tuple[Split, ...] = ("train", "validation", "test")
NAMED: dict[str, tuple[Split, ...]] = {
    "builtin": EVERY_SPLIT,
    "bsd400": EVERY_SPLIT,
    "set12": EVERY_SPLIT,
    "bsd68": ("test",),
    "ryu2019": ("test",),
    "mr-slices": ("validation", "test"),
    "stl10": EVERY_SPLIT,
    "stl10-sample": EVERY_SPLIT,
    "ellipses": EVERY_SPLIT,
    "ct-head": ("test",),
}
"""What each named set may be used for. `bsd400` and `set12` give the same images for every use."""

MR_VALIDATION = ("02", "07", "12", "17")
ELLIPSES = {"train": 1000, "validation": 16, "test": 32}
STL_VALIDATION_EVERY = 10


@dataclass(frozen=True)
class Picture:
    """An image that is read whenever it is needed, so that a large folder costs no memory."""

    name: str
    read: Callable[[], Pixels]
    finer: Callable[[], Pixels] | None = None
    """The same at twice the resolution, where that is known."""

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.read())

    def planes(self) -> Pixels:
        """C×H×W."""
        pixels = self.read()
        return pixels.reshape(-1, *pixels.shape[-2:])


def pictures(data: str, split: Split, colour: bool = False) -> list[Picture]:
    """The pictures of `data` to use for `split`. They are grey unless `colour` is allowed."""
    if data not in NAMED:
        return _from_files(_files_at(data, split), colour)
    if split not in NAMED[data]:
        raise InputError(f"{data} is kept for {' and '.join(NAMED[data])}, so it has no {split} images")
    match data:
        case "builtin":
            names = (builtin.COLOUR if colour else builtin.GREY)[split]
            return [Picture(name, partial(builtin.read_builtin, name, colour)) for name in names]
        case "mr-slices":
            files = _files_at(str(downloads.own_folder(data)), split)
            files.sort(key=lambda path: path.stem[-2:])  # so that the two contrasts alternate
            return _from_files([p for p in files if p.stem.endswith(MR_VALIDATION) == (split != "test")], colour)
        case "stl10-sample":
            files = _files_at(str(downloads.own_folder(data) / ("test" if split == "test" else "train")), split)
            return _stl_split(_from_files(files, colour), split)
        case "stl10":
            images = enumerate(archives.stl10("test_X.bin" if split == "test" else "train_X.bin"))
            return _stl_split([Picture(f"{i:04}", partial(from_bytes, image, colour)) for i, image in images], split)
        case "ellipses":
            seeds = [(EVERY_SPLIT.index(split), index) for index in range(ELLIPSES[split])]
            return [_halved(f"ellipses-{seed[1]:03}", partial(ellipses.phantom, seed)) for seed in seeds]
        case "ct-head":
            return [_halved(f"slice-{i:02}", partial(_halve, image)) for i, image in enumerate(archives.ct_head())]
    files_of_set = [file for file in downloads.file_names(data) if file.endswith(SUFFIXES)]
    return [Picture(Path(file).stem.lower(), partial(_read_named, data, file)) for file in files_of_set]


def _read_named(data: str, file: str) -> Pixels:
    return read_image(downloads.fetch(data, file))


def _stl_split(found: list[Picture], split: Split) -> list[Picture]:
    if split == "test":
        return found
    return [p for index, p in enumerate(found) if (index % STL_VALIDATION_EVERY == 0) == (split == "validation")]


def _halved(name: str, finer: Callable[[], Pixels]) -> Picture:
    return Picture(name, lambda: _halve(finer()), finer)


def _halve(pixels: Pixels) -> Pixels:
    total = pixels[::2, ::2] + pixels[1::2, ::2] + pixels[::2, 1::2] + pixels[1::2, 1::2]
    return np.asarray(total / 4, np.float32)


def _files_at(data: str, split: Split) -> list[Path]:
    path = Path(data).expanduser()
    try:
        if path.is_file():
            return [path]
        if not data or not path.is_dir():
            if len(path.parts) > 1 or path.suffix:
                raise InputError(f"no file or folder at {data}")
            raise unknown("data set or path", data, NAMED)
        files = image_files(path) or ((path / split).is_dir() and image_files(path / split))
    except OSError as error:
        raise InputError(f"cannot read {data}: {error.strerror}") from None
    if not files:
        has_splits = any((path / name).is_dir() for name in EVERY_SPLIT)
        raise InputError(f"no images in {path / split if has_splits else path} (known: {' '.join(SUFFIXES)})")
    return files


def _from_files(files: list[Path], colour: bool) -> list[Picture]:
    stems = Counter(path.stem for path in files)
    return [Picture(p.stem if stems[p.stem] == 1 else p.name, partial(read_image, p, colour)) for p in files]
