"""The installed SciPy's own distance and Hausdorff tests, run against fastdist."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import scipy

import fastdist


def test_scipys_own_tests_pass(tmp_path):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.scipy.plugin", "-p", "no:cacheprovider"]
    command += ["--pyargs", "scipy.spatial.tests.test_distance", "scipy.spatial.tests.test_hausdorff"]
    if np.lib.NumpyVersion(scipy.__version__) < "1.18.0":
        command += ["-k", "not test_euclideans"]  # It demands an error for the N-D input that 1.18 accepts.
    path = os.pathsep.join(map(str, [Path(__file__).parents[2], Path(fastdist.__file__).parents[1]]))
    environment = {**os.environ, "PYTHONPATH": path}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(re.search(r"(\d+) passed", result.stdout)[1]) > 450
