"""Other libraries can make a thread flush subnormal numbers to zero, or round another way."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from .._native.simd.cpu import swap_float_mode

P = ParamSpec("P")
T = TypeVar("T")


def standard_floats(function: Callable[P, T]) -> Callable[P, T]:
    """Runs a public call in the standard mode, NumPy's conversions included, and gives the caller its own back."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        callers = swap_float_mode(0)
        try:
            return function(*args, **kwargs)
        finally:
            swap_float_mode(callers)

    return wrapper
