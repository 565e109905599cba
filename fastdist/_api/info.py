"""What this installation runs on."""

from os.path import basename, dirname
from typing import Any

from .. import _native
from .._native.bits import measure as bits
from .._native.engine import threads
from .._native.vectors import float64 as vectors64

__version__ = "0.1.0"


def info() -> dict[str, Any]:
    """The version, the instruction sets in use for floats and for bits, those that are usable, and the threads.

    >>> import fastdist as fd
    >>> sorted(fd.info())
    ['isa', 'isa_bits', 'isa_usable', 'openmp', 'threads', 'version']
    """
    return {
        "version": __version__,
        "isa": basename(dirname(dirname(vectors64.__file__))),
        "isa_bits": basename(dirname(dirname(bits.__file__))),
        "isa_usable": list(_native.USABLE),
        "threads": threads.threads_for(float("inf"), 0),
        "openmp": threads.OPENMP,
    }
