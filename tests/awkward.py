"""Rows that strain the bounds of methods that quantise them. Each maker takes a generator and a shape."""

import numpy as np


def spoiled(rng, shape):
    X = rng.normal(size=shape)
    for value in np.nan, np.inf, -np.inf, 1e300, 1e20:
        X[rng.integers(0, len(X), 4), rng.integers(0, shape[1], 4)] = value
    X[rng.integers(0, len(X), 9)] = 0
    X[rng.integers(0, len(X), 4)] = 3
    return X


def on_the_grid(rng, shape):
    """Rounding moves the rows of each pair straight apart, by almost half a step a column: the bound is tight."""
    X = np.repeat(rng.integers(-120, 120, ((shape[0] + 1) // 2, shape[1])) + 0.5, 2, axis=0)[: shape[0]]
    X[::2] += 0.001
    X[1::2] -= 0.001
    X[:, 0] = 127
    X[:: 2 * len(X) // 64] *= rng.random((len(X[:: 2 * len(X) // 64]), 1)) < 0.1
    return X


DATA = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 2, shape) * rng.lognormal(0, 3, (shape[0], 1)),
    "clustered": lambda rng, shape: (
        rng.normal(size=(5, shape[1]))[rng.integers(0, 5, shape[0])]
        + rng.normal(size=shape) * 10.0 ** rng.integers(-12, 0, (shape[0], 1))
    ),
    "tied": lambda rng, shape: rng.integers(0, 2, shape) * (rng.random(shape) < 4 / shape[1]) * 1.0,
    "offset": lambda rng, shape: rng.normal(size=shape) + 1e13,
    "outlier column": lambda rng, shape: rng.normal(size=shape) * np.r_[1e4, np.ones(shape[1] - 1)],
    "approaching": lambda rng, shape: rng.normal(size=shape) + np.linspace(50, 0, shape[0])[:, None],
    "huge": lambda rng, shape: rng.normal(size=shape) * 1e154,
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-162,
    "all scales": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-320, 306, (shape[0], 1)),
    "near the limits": lambda rng, shape: (
        rng.normal(size=shape) * 10.0 ** rng.choice([-22, -15, 0, 14.5], (shape[0], 1))
    ),
    "spoiled": spoiled,
    "on the grid": on_the_grid,
}
