"""Runs code in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import fastdist as fd

PATIENCE = 300  # seconds, after which a process is taken to hang
ENVIRONMENT = {
    **os.environ,
    "PYTHONPATH": os.pathsep.join(str(Path(each).parents[1]) for each in (__file__, fd.__file__)),
}


def run_python(source, **environment):
    environment = {**ENVIRONMENT, **environment}
    done = subprocess.run([sys.executable, "-c", source], env=environment, capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().split()
