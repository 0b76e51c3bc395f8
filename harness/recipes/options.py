"""The options of the quantizing recipes, each declared once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from harness.core import arguments
from harness.core.errors import DeclarationError
from harness.core.text import nearest


@dataclass(frozen=True)
class Option:
    """`parse` validates a value, given the option's name. `extra` is its key in ONNX Runtime's `extra_options`."""

    default: Any
    parse: Callable[[str, Any], Any]
    extra: str | None = None


def switch(extra: str | None = None, default: bool = False) -> Option:
    def parse(name: str, value: Any) -> bool:
        if not isinstance(value, bool):
            raise DeclarationError(f"{name} is {value!r}.", "Give True or False.")
        return value

    return Option(default, parse, extra)


def one_of(*choices: str) -> Option:
    """The first choice is the default."""
    return Option(choices[0], lambda name, value: arguments.choice(name, value, choices))


def names(extra: str | None = None, empty: bool = True) -> Option:
    def parse(name: str, value: Any) -> list[str]:
        if not isinstance(value, list | tuple | set | frozenset) or not all(isinstance(entry, str) for entry in value):
            raise DeclarationError(f"{name} is {value!r}.", "Give a list of names.")
        if not value and not empty:
            raise DeclarationError(f"{name} is empty, which would quantize nothing.", "Name some, or leave it out.")
        return sorted(value)

    return Option([], parse, extra)


def parsed(recipe: str, table: Mapping[str, Option], given: Mapping[str, Any]) -> dict[str, Any]:
    """Every option's value. None stands for the default."""
    for name in given:
        if name not in table:
            raise DeclarationError(f"recipes.{recipe} has no option {name!r}.", nearest(name, table))
    return {
        name: option.default if given.get(name) is None else option.parse(name, given[name])
        for name, option in table.items()
    }
