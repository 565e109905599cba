"""Redirects other packages' functions by changing their code, not their names. So every reference that anyone holds
follows, and no class or pickle changes."""

import inspect
import sys
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType, FunctionType, ModuleType
from typing import Any

# By module and dotted name. A stand-in takes the original and then the arguments.
StandIns = Mapping[tuple[str, str], Callable[..., Any]]
Tally = Counter[tuple[str, str | None]]


class Declined(Exception):
    """Leaves a call to the original. Its message completes "left alone, as ..."."""


class Patches:
    """On while any tally has joined. It is also an import hook, for the modules that come later."""

    def __init__(self) -> None:
        self._tallies: list[Tally] = []
        self._stand_ins: StandIns = {}
        self._undo, self._lock = ExitStack(), threading.RLock()

    def join(self, tally: Tally, stand_ins: StandIns) -> None:
        with self._lock:
            self._tallies, self._stand_ins = [*self._tallies, tally], stand_ins
            if len(self._tallies) == 1:
                sys.meta_path.insert(0, self)
                self._undo.callback(sys.meta_path.remove, self)
                for name in {module for module, _ in stand_ins} & set(sys.modules):
                    self._patch(sys.modules[name])

    def leave(self, tally: Tally) -> None:
        with self._lock:
            self._tallies = [other for other in self._tallies if other is not tally]
            if not self._tallies:
                self._undo.close()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not any(name == module for module, _ in self._stand_ins) or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader

        def exec_module(module: ModuleType) -> None:
            del loader.exec_module
            loader.exec_module(module)
            with self._lock:
                if self._tallies:
                    self._patch(module)

        loader.exec_module = exec_module
        return spec

    def _patch(self, module: ModuleType) -> None:
        for (home, name), stand_in in self._stand_ins.items():
            if home == module.__name__:
                found: Any = module
                for part in name.split("."):
                    found = getattr(found, part, None)
                if isinstance(function := getattr(found, "__func__", found), FunctionType):
                    self._redirect(function, f"{home.partition('._')[0]}.{name}", stand_in)

    def _redirect(self, function: FunctionType, name: str, stand_in: Callable[..., Any]) -> None:
        code = function.__code__
        original = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
        original.__kwdefaults__ = function.__kwdefaults__

        def call(*args: Any, **kwargs: Any) -> Any:
            reason = None
            try:
                return stand_in(original, *args, **kwargs)
            except Declined as declined:
                reason = str(declined)
            except Exception:  # the original raises its own, or knows better
                reason = "fastdist refuses the arguments"
            finally:
                for tally in self._tallies:
                    tally[name, reason] += 1
            return original(*args, **kwargs)

        if "__signature__" not in vars(function):
            vars(function)["__signature__"] = inspect.signature(function)
            self._undo.callback(vars(function).pop, "__signature__")
        function.__code__ = _trampoline(call, code)
        self._undo.callback(setattr, function, "__code__", code)


def _trampoline(target: Callable[..., Any], like: CodeType) -> CodeType:
    """Code that calls the target. It must close over as many variables as the code that it replaces, and cannot rely
    on that function's globals, so the target is one of its constants."""
    closed = ", ".join(like.co_freevars)
    source = f"""
def outer({closed}):
    def inner(*_args, **_kwargs):
        _target = "target"
        return _target(*_args, **_kwargs)
        {closed}
    return inner
"""
    space: dict[str, Any] = {}
    exec(compile(source, "<fastdist.accelerate>", "exec"), space)
    code: CodeType = space["outer"](*like.co_freevars).__code__
    constants = tuple(target if each == "target" else each for each in code.co_consts)
    return code.replace(co_consts=constants, co_name=like.co_name)
