"""Runs a Python program with fastdist under its SciPy and scikit-learn. See `fastdist.accelerate`."""

import argparse
import os
import runpy
import sys

from ._accel import accelerate


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fastdist.accel", description=__doc__)
    parser.add_argument("--report", action="store_true", help="at the end, say what was taken over and what was not")
    parser.add_argument("-m", dest="module", action="store_true", help="the program is a module, as for python -m")
    parser.add_argument("program", help="a script's path")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the program's own")
    options = parser.parse_args()
    if not (options.module or os.path.exists(options.program)):
        parser.error(f"no such file: {options.program}")
    sys.argv = sys.argv[sys.argv.index(options.program, 1) :]
    acceleration = accelerate()  # for good, as the program's threads may outlast its last line
    try:
        if options.module:
            runpy.run_module(options.program, run_name="__main__", alter_sys=True)
        else:
            sys.path[0] = os.path.dirname(os.path.realpath(options.program))
            runpy.run_path(options.program, run_name="__main__")
    finally:
        if options.report:
            print(acceleration.report(), file=sys.stderr)


if __name__ == "__main__":
    main()
