"""Runs code in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import fastdist as fd

PATIENCE = 300  # seconds, after which a process is taken to hang


def run_python(source, **environment):
    path = os.pathsep.join([str(Path(__file__).parents[1]), str(Path(fd.__file__).parents[1])])
    environment = {**os.environ, "PYTHONPATH": path, **environment}
    done = subprocess.run([sys.executable, "-c", source], env=environment, capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().split()
