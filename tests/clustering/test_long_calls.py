"""Long calls report their progress, and stop when a report raises, as it does on Ctrl-C."""

from unittest import mock

import pytest

import fastdist as fd
from fastdist._base.progress import Bar

CALLS = {
    "matrix": lambda rng: fd.linkage(rng.random((8000, 300)), "average", progress=True),
    "centroids": lambda rng: fd.linkage(rng.random((100_000, 16)), "ward", progress=True),
    "one merge a round": lambda rng: fd.linkage(rng.random((100_000, 1)), "median", progress=True),
    "tree by scan": lambda rng: fd.spanning_tree(rng.random((100_000, 40)), metric="canberra", progress=True),
    "picks by tree": lambda rng: fd.farthest(rng.random((100_000, 8)), 100_000, progress=True),
    "picks by short scans": lambda rng: fd.farthest(rng.random((30_000, 20)), 30_000, progress=True),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_report_can_end_the_call(rng, name):
    with mock.patch.object(Bar, "_update", side_effect=KeyboardInterrupt) as update, pytest.raises(KeyboardInterrupt):
        CALLS[name](rng)
    assert 0 <= update.call_args.args[0] < 0.9
