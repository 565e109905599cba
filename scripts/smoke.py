"""Runs the main job with an installed fastdist: python smoke.py examples/icons_phash.txt"""

import subprocess
import sys
from pathlib import Path

import fastdist as fd

KEPT_ICONS = 819  # by brute force

print(fd.__file__, fd.info())
assert Path(fd.__file__).is_relative_to(sys.prefix), "this is not the installed package"
assert fd.info()["openmp"]
command = ["fastdist", "dedup", sys.argv[1], "--kind", "bits", "--max-distance", "4", "--only", "kept"]
assert len(subprocess.check_output(command).splitlines()) == KEPT_ICONS
