"""Errors that carry the arguments they speak of, so that each interface can spell those its own way."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self


class Argument(NamedTuple):
    """A keyword of the library's calls, alone or with a value."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        if self.value is ...:
            return self.name
        return f"{self.name}={self.value:g}" if isinstance(self.value, float) else f"{self.name}={self.value!r}"


class Message(str):
    """An error's text, made of text, `Argument`s and other messages. It reads as Python spells them."""

    parts: tuple[str | Argument, ...]

    def __new__(cls, *parts: str | Argument) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = tuple(each for part in parts for each in getattr(part, "parts", [part]))
        return message

    def spelled(self, spell: Callable[[Argument], str]) -> str:
        return "".join(spell(part) if isinstance(part, Argument) else part for part in self.parts)


def message_of(error: BaseException) -> Message | None:
    return error.args[0] if error.args and isinstance(error.args[0], Message) else None


def bad_value(*parts: str | Argument) -> ValueError:
    return ValueError(Message(*parts))


def bad_call(*parts: str | Argument) -> TypeError:
    return TypeError(Message(*parts))


def too_large(*parts: str | Argument) -> MemoryError:
    return MemoryError(Message(*parts))
