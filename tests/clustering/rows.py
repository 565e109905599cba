"""Rows of each kind in groups, so that a row's nearest neighbours do not connect them all."""

import numpy as np
from scipy import sparse

import fastdist as fd
from fastdist._base.metrics import TABLES
from tests.examples import params_for, rows_for

REQUIRED = {"alpha": {"alpha": 0}, "tversky": {"alpha": 0.3, "beta": 0.3}}


def symmetric_metrics():
    """Each kind of rows with each of its metrics."""
    return sorted(
        {
            (kind, metric.name)
            for kind, table in TABLES.items()
            for metric in table.values()
            if metric.is_symmetric(REQUIRED.get(metric.name, {}))
        }
    )


def grouped(kind, metric, rng, count):
    """The rows, some of them copies, and the metric's parameters."""
    group, copied = rng.integers(0, 5, count), rng.integers(0, count, count)
    source = np.where(rng.random(count) < 0.2, copied, np.arange(count))
    if kind == "vectors":
        params = params_for(metric, rng, 12) | REQUIRED.get(metric, {})
        centres, noise = rows_for(metric, rng, 5, 12), rows_for(metric, rng, count, 12)
        rows = np.where(rng.random(noise.shape) < 0.2, noise, centres[group])
        rows[:, : rows.shape[1] // 4] = [1, 0.5, 0][: rows.shape[1] // 4]  # so that every pair has a distance
        return rows[source], params
    on = ((rng.random((5, 64)) < 0.2)[group] ^ (rng.random((count, 64)) < 0.03))[source]
    on[np.arange(count), group[source]] = True
    params = REQUIRED.get(metric, {})
    if kind == "bits":
        return fd.Bits.from_bool(on), params
    if kind == "sets":
        return fd.Sets.from_iterables([np.flatnonzero(row).tolist() for row in on]), params
    if kind == "strings":
        return ["".join("ab"[bit] for bit in row[:24].tolist()) for row in on], params
    values = on * rng.integers(1, 4, on.shape)[source].astype(float)
    values[:, -3:] = [1, 2, 4]
    return sparse.csr_array(values), params


def blobs(rng, count, columns, groups=8):
    return 30 * rng.random((groups, columns))[rng.integers(0, groups, count)] + rng.standard_normal((count, columns))
