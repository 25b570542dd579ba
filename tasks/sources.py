"""A path given by the user, with options for reading it: `PATH` or `PATH:key=value,key=value`."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, Self
from warnings import catch_warnings

from lprox.errors import InputError
from lprox.options import Configurable, option
from lprox.registry import parse_spec

Split = Literal["train", "validation", "test"]
EVERY_SPLIT: tuple[Split, ...] = ("train", "validation", "test")


class UnsuitedDataError(InputError):
    """The data are not of a kind that the task takes."""


class Source(Configurable):
    match: str = option(default="*", help="a pattern that the names of a folder's files must match")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.path: Path

    @classmethod
    def parse(cls, text: str) -> Self:
        path, options = split_options(text)
        try:
            source = cls.from_text(parse_spec(f":{options}")[1])
        except InputError as error:
            raise InputError(f"{text}: {error}") from None
        if not path or not os.path.lexists(os.path.expanduser(path)):  # noqa: PTH111, as Path raises on odd names
            raise InputError(f"no file or folder at {path or repr(path)}")
        source.path = Path(path).expanduser()
        return source

    @property
    def has_splits(self) -> bool:
        return any((self.path / split).is_dir() for split in EVERY_SPLIT)

    def files(self, split: Split, accepts: Callable[[Path], bool], what: str) -> list[Path]:
        """The file itself, or those of the folder in name order, or else those of its subfolder for `split`."""

        def listed(folder: Path) -> list[Path]:
            visible = (path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
            named = (path for path in visible if fnmatchcase(path.name.lower(), self.match.lower()))
            return sorted((path for path in named if not path.is_dir() and accepts(path)), key=lambda path: path.name)

        with reading(self.path):
            if not self.path.is_dir():
                return [self.path]
            folder = self.path / split if self.has_splits and not listed(self.path) else self.path
            if folder.is_dir() and (files := listed(folder)):
                return files
        raise UnsuitedDataError(f"{folder} holds no {what}")


def split_options(text: str) -> tuple[str, str]:
    found = re.fullmatch(r"(.+?):(\s*\w+\s*=.*)", text)
    return (found[1], found[2]) if found and not os.path.lexists(text) else (text, "")


def is_path(text: str) -> bool:
    """Whether `text` exists, or at least looks like a path and not like a mistyped name."""
    path, _ = split_options(text)
    return os.path.lexists(path) or bool(re.search(r"[/\\.~]", path))


def printable(name: str) -> str:
    """A file's name, whose bytes may be in no encoding."""
    return os.fsencode(name).decode(errors="replace")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Each library has errors of its own for a damaged file. They all become one that names it."""
    try:
        with catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror and error.filename:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        raise InputError(f"cannot read {path}, which may be truncated or damaged: {error}") from None
