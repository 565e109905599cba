"""Runs the suite under pytest-benchmark, and writes a table and a chart."""

import argparse
import itertools
import os
import subprocess
import sys
from pathlib import Path

from . import report


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a sample of each family, in under five minutes")
    parser.add_argument("--tiny", action="store_true", help="every case once at a tiny size, to check that it runs")
    parser.add_argument("--seed", type=int, default=0, help="draw fresh data and shapes")
    parser.add_argument("--threads", type=int, nargs="+", default=[0], help="one run for each count; 0 is all cores")
    parser.add_argument("--isa", nargs="+", default=[""], help="one run for each FASTDIST_ISA, such as avx2")
    parser.add_argument("-k", default="", metavar="PATTERN", help="only the cases whose 'family: name' matches")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="the folder for the results")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    # These two would hold NumPy's matrix product to an older CPU's kernels.
    unset = () if options.tiny else ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {key: value for key, value in os.environ.items() if key not in unset}
    status, tables = 0, []
    for isa, threads in itertools.product(options.isa, options.threads):
        results = options.out / f"{isa or 'best'}-{threads or 'all'}.json"
        results.unlink(missing_ok=True)
        command = [sys.executable, "-m", "pytest", "-qs", str(Path(__file__).with_name("test_cases.py"))]
        command += [f"--cases={options.k}", f"--seed={options.seed}", f"--threads={threads}"]
        command += [f"--{flag}" for flag in ("quick", "tiny") if getattr(options, flag)]
        command += [f"--benchmark-json={results}", "--benchmark-quiet"]
        status |= subprocess.run(command, env=environment | ({"FASTDIST_ISA": isa} if isa else {})).returncode
        if results.exists() and results.stat().st_size:
            title, families = report.load(results)
            tables.append(report.table(title, families))
            report.chart(title, families, results.with_suffix(".png"))
    (options.out / "results.md").write_text("\n".join(tables), encoding="utf-8")
    print("" if options.tiny else "\n".join(tables), f"The table and the chart are in {options.out}", sep="\n")
    return status


sys.exit(main())
