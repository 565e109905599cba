"""Errors that carry the arguments they speak of, so that each interface can spell those its own way."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Argument(NamedTuple):
    """A keyword of the library's calls, alone or with a value."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        if self.value is ...:
            return self.name
        return f"{self.name}={self.value:g}" if isinstance(self.value, float) else f"{self.name}={self.value!r}"


class ArgumentError(Exception):
    """Made from the parts of its message, which are text and `Argument`s."""

    def spelled(self, spell: Callable[[Argument], str]) -> str:
        return "".join(spell(part) if isinstance(part, Argument) else part for part in self.args)

    def __str__(self) -> str:
        return self.spelled(str)


class BadValue(ArgumentError, ValueError):
    pass


class BadCall(ArgumentError, TypeError):
    pass


class TooLarge(ArgumentError, MemoryError):
    pass
