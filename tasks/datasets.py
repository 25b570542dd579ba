"""What `--data` names: the built-in pictures, a named set, or a file or folder."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, get_args

from lprox.errors import InputError, unknown
from tasks import builtin, downloads
from tasks.images import SUFFIXES, Pixels, fingerprint, image_files, read_grey

Split = Literal["train", "validation", "test"]

NAMED: dict[str, tuple[Split, ...]] = {
    "builtin": ("train", "validation", "test"),
    "bsd400": ("train", "validation", "test"),
    "set12": ("train", "validation", "test"),
    "bsd68": ("test",),
    "ryu2019": ("test",),
    "mr-slices": ("validation", "test"),
}
"""What each named set may be used for. Only `builtin` and `mr-slices` have other images for each use."""

MR_VALIDATION = ("02", "07", "12", "17")


@dataclass(frozen=True)
class Picture:
    """An image that is read whenever it is needed, so that a large folder costs no memory."""

    name: str
    read: Callable[[], Pixels]

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.read())


def pictures(data: str, split: Split) -> list[Picture]:
    """The pictures of `data` to use for `split`."""
    if data not in NAMED:
        return _from_files(_files_at(data, split))
    if split not in NAMED[data]:
        raise InputError(f"{data} is kept for {' and '.join(NAMED[data])}, so it has no {split} images")
    if data == "builtin":
        return [Picture(name, partial(builtin.read_builtin, name)) for name in builtin.SPLITS[split]]
    if data == "mr-slices":
        return _from_files([p for p in _mr_slices() if p.stem.endswith(MR_VALIDATION) == (split != "test")])
    names = [file for file in downloads.file_names(data) if file.endswith(SUFFIXES)]
    return [Picture(Path(file).stem.lower(), partial(_read_named, data, file)) for file in names]


def _read_named(data: str, file: str) -> Pixels:
    return read_grey(downloads.fetch(data, file))


def _mr_slices() -> list[Path]:
    folder = downloads.local_folder("mr-slices")
    if not folder or not image_files(folder):
        raise InputError("mr-slices cannot be downloaded; put it in $LPROX_DATA/mr-slices (see docs/data.md)")
    return sorted(image_files(folder), key=lambda path: path.stem[-2:])  # the two contrasts alternate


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
        has_splits = any((path / name).is_dir() for name in get_args(Split))
        raise InputError(f"no images in {path / split if has_splits else path} (known: {' '.join(SUFFIXES)})")
    return files


def _from_files(files: list[Path]) -> list[Picture]:
    stems = Counter(path.stem for path in files)
    return [Picture(p.stem if stems[p.stem] == 1 else p.name, partial(read_grey, p)) for p in files]
