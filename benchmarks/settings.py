"""Tuned settings: the files that `benchmarks.tune` writes and `benchmarks.run` applies."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lprox.errors import InputError
from lprox.files import replacing
from lprox.method import METHODS, Method

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "tuned"


@dataclass
class Tuned:
    """The settings for one task. `methods` maps a SPEC to its `settings`, how they were found and what they saw."""

    task: str
    methods: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def for_task(cls, task: str, own: Path | None = None) -> "Tuned":
        """The shipped settings of `task`, under those of the user's own file."""
        tuned = cls(task)
        if (shipped := SHIPPED / f"{task}.json").exists():
            tuned.methods |= cls.read(shipped, task).methods
        if own:
            tuned.methods |= cls.read(own, task).methods
        return tuned

    @classmethod
    def read(cls, path: Path, task: str) -> "Tuned":
        try:
            stored = json.loads(path.read_bytes())
            version, tuned = stored["format_version"], cls(stored["task"], stored["methods"])
            if version > FORMAT_VERSION:
                raise InputError(f"it has format {version}, which needs a newer lprox")
            for spec, entry in tuned.methods.items():
                entry["settings"] = METHODS.parse_options(spec, entry["settings"])
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except (InputError, json.JSONDecodeError) as error:
            raise InputError(f"{path}: {error}") from None
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{path} was not written by `python -m benchmarks.tune`") from None
        if tuned.task != task:
            raise InputError(f"{path} holds settings for {tuned.task}, not {task}")
        return tuned

    def write(self, path: Path) -> None:
        stored = {"format_version": FORMAT_VERSION, "task": self.task, "methods": self.methods}
        with replacing(path) as partial:
            partial.write_text(json.dumps(stored, indent=2) + "\n")

    def create(self, spec: str, iters: int | None = None, **trial: float) -> Method[Any, Any]:
        """Build a method. Its SPEC overrides `trial` and `iters`, and they override the tuned settings."""
        settings = METHODS.entries()[METHODS.resolve(spec)[0]].defaults_for(self.task)
        for entry in self._entries(spec):
            settings |= entry["settings"]
        return METHODS.create(spec, settings | trial | ({} if iters is None else {"iters": iters}))

    def seen(self, spec: str) -> set[str]:
        """The fingerprints of the pictures on which the settings of `spec` were chosen."""
        return {picture for entry in self._entries(spec) for picture in entry.get("seen", "").split()}

    def _entries(self, spec: str) -> list[dict[str, Any]]:
        """The entries of the same method whose options `spec` has too, the most specific last."""
        name, typed = METHODS.resolve(spec)
        resolved = [(*METHODS.resolve(key), entry) for key, entry in self.methods.items()]
        matching = [(len(fixed), e) for other, fixed, e in resolved if other == name and fixed.items() <= typed.items()]
        followed = [entry for key, entry in self.methods.items() if key == METHODS.entries()[name].follows]
        return followed + [entry for _, entry in sorted(matching, key=lambda pair: pair[0])]
