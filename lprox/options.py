"""Typed, documented options: the `key=value` part of a SPEC."""

import math
from dataclasses import dataclass, field, fields
from types import NoneType, UnionType
from typing import Any, Literal, Union, dataclass_transform, get_args, get_origin, get_type_hints

from lprox.errors import InputError, unknown


@dataclass(frozen=True)
class Option:
    """One option of a task, method or trainer."""

    name: str
    type: type
    default: Any
    help: str
    choices: tuple[str, ...] = ()
    above: float | None = None
    least: float | None = None
    most: float | None = None
    search: tuple[float, float] | None = None

    def parse(self, text: str) -> Any:
        if self.type is bool:
            if text.lower() not in ("true", "false"):
                raise InputError(f"{self.name} must be true or false, not {text!r}")
            return text.lower() == "true"
        try:
            return self.type(text)
        except ValueError:
            kind = "a whole number" if self.type is int else "a number"
            raise InputError(f"{self.name} must be {kind}, not {text!r}") from None

    def check(self, value: Any) -> None:
        if value is None:
            return
        if self.choices and value not in self.choices:
            raise unknown(self.name, value, self.choices)
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"{self.name} must be finite, not {value}")
        if self.above is not None and value <= self.above:
            raise InputError(f"{self.name} must be above {self.above:g}, not {value:g}")
        if self.least is not None and value < self.least:
            raise InputError(f"{self.name} must be at least {self.least:g}, not {value:g}")
        if self.most is not None and value > self.most:
            raise InputError(f"{self.name} must be at most {self.most:g}, not {value:g}")


def option(*, default: Any, help: str, **limits: Any) -> Any:
    """Declare an option. `above`, `least` and `most` bound it; `search` is the range that tuning explores."""
    return field(default=default, metadata={"help": help, **limits})


@dataclass_transform(kw_only_default=True, field_specifiers=(option,))
class Configurable:
    """A class whose annotated attributes are its options. Subclasses become dataclasses."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        dataclass(cls, kw_only=True, eq=False)

    def __post_init__(self) -> None:
        for name, declared in self.options().items():
            declared.check(getattr(self, name))

    @classmethod
    def options(cls) -> dict[str, Option]:
        hints = get_type_hints(cls)
        found = {}
        for item in fields(cls):  # type: ignore[arg-type]
            hint = hints[item.name]
            if get_origin(hint) in (Union, UnionType):
                (hint,) = set(get_args(hint)) - {NoneType}
            choices = get_args(hint) if get_origin(hint) is Literal else ()
            details: dict[str, Any] = {"help": "", "choices": choices, **item.metadata}
            found[item.name] = Option(item.name, str if choices else hint, item.default, **details)
        return found

    def settings(self) -> dict[str, Any]:
        """The value of every option."""
        return {name: getattr(self, name) for name in self.options()}
