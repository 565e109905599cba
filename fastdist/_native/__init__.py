"""The compiled modules.

A kernel is built once for each instruction set, into a folder named after it. Putting the usable folders on the
package's path, best first, makes a plain import find the best build of each kernel: the folders below have no
`__init__.py`, so each spans its namesakes in all of them.
"""

import os
from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)

from .._base.machine import staying_unbound
from .simd.cpu import LEVELS

with staying_unbound():
    from .engine import threads as threads


def _usable_levels() -> list[str]:
    names = list(LEVELS)
    ceiling = os.environ.get("FASTDIST_ISA", "").lower() or names[-1]
    if ceiling not in LEVELS:
        raise ImportError(f"FASTDIST_ISA={ceiling} is unknown; choose from {', '.join(names)}")
    return [name for name in names[names.index(ceiling) :: -1] if LEVELS[name]]


USABLE = _usable_levels()
__path__ = [os.path.join(folder, level) for level in USABLE for folder in __path__] + list(__path__)
