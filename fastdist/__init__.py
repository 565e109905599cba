"""Fast, accurate distances, and exact search and dedup of vectors, bits, sets and strings.

>>> import fastdist as fd
>>> fd.cdist([[0, 0]], [[3, 4]])
array([[5.]])
"""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

# In a clone, this folder hides the installed package, which has the compiled modules.
__path__ = extend_path(__path__, __name__)

from . import distance
from ._api.info import __version__, info
from ._api.matrices import cdist, paired, pdist, similarity
from ._native.strings.pair import levenshtein
from ._rows.bits import Bits
from ._rows.sets import Sets
from ._scipy.condensed import squareform

# These load on first use, so that a program pays only for what it calls.
if TYPE_CHECKING:
    from ._accel import accelerate
    from ._api.clustering import farthest, linkage, spanning_tree
    from ._api.dedup import Duplicates, dedup
    from ._api.histogram import histogram
    from ._api.index import Index
    from ._api.join import join
    from ._api.search import Pairs, iter_pairs, pairs, topk
    from ._api.totals import counts, silhouette, sums
    from ._files import read_array, read_fps, read_hashes, read_lines, read_ratings, read_sets, read_table
    from ._files.dataset import Dataset
    from ._stats.information import bhattacharyya_gaussian, entropy, gain_ratio, information_gain
    from ._stats.mahalanobis import Mahalanobis, MahalanobisClassifier
else:

    def __getattr__(name):
        for module, names in _ON_FIRST_USE.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(module, __name__), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


_ON_FIRST_USE = {
    "._accel": "accelerate",
    "._api.clustering": "farthest linkage spanning_tree",
    "._api.dedup": "Duplicates dedup",
    "._api.histogram": "histogram",
    "._api.index": "Index",
    "._api.join": "join",
    "._api.search": "Pairs iter_pairs pairs topk",
    "._api.totals": "counts silhouette sums",
    "._files": "read_array read_fps read_hashes read_lines read_ratings read_sets read_table",
    "._files.dataset": "Dataset",
    "._stats.information": "bhattacharyya_gaussian entropy gain_ratio information_gain",
    "._stats.mahalanobis": "Mahalanobis MahalanobisClassifier",
}

__all__ = [
    "Bits",
    "Dataset",
    "Duplicates",
    "Index",
    "Mahalanobis",
    "MahalanobisClassifier",
    "Pairs",
    "Sets",
    "__version__",
    "accelerate",
    "bhattacharyya_gaussian",
    "cdist",
    "counts",
    "dedup",
    "distance",
    "entropy",
    "farthest",
    "gain_ratio",
    "histogram",
    "info",
    "information_gain",
    "iter_pairs",
    "join",
    "levenshtein",
    "linkage",
    "paired",
    "pairs",
    "pdist",
    "read_array",
    "read_fps",
    "read_hashes",
    "read_lines",
    "read_ratings",
    "read_sets",
    "read_table",
    "silhouette",
    "similarity",
    "spanning_tree",
    "squareform",
    "sums",
    "topk",
]
