"""Fast, accurate distances, and exact search and dedup of vectors, bits, sets and strings.

>>> import fastdist as fd
>>> fd.cdist([[0, 0]], [[3, 4]])
array([[5.]])
"""

from pkgutil import extend_path

# In a clone, this folder hides the installed package, which has the compiled modules.
__path__ = extend_path(__path__, __name__)

from . import distance
from ._bits import Bits
from ._condensed import squareform
from ._dedup import Duplicates, dedup
from ._index import Index
from ._info import __version__, info
from ._information import bhattacharyya_gaussian, entropy, gain_ratio, information_gain
from ._mahalanobis import Mahalanobis, MahalanobisClassifier
from ._matrix import cdist, paired, pdist, similarity
from ._native.strings import levenshtein
from ._read import read_array, read_fps, read_hashes, read_lines, read_sets, read_table
from ._search import Pairs, pairs, topk
from ._sets import Sets

__all__ = [
    "Bits",
    "Duplicates",
    "Index",
    "Mahalanobis",
    "MahalanobisClassifier",
    "Pairs",
    "Sets",
    "__version__",
    "bhattacharyya_gaussian",
    "cdist",
    "dedup",
    "distance",
    "entropy",
    "gain_ratio",
    "info",
    "information_gain",
    "levenshtein",
    "paired",
    "pairs",
    "pdist",
    "read_array",
    "read_fps",
    "read_hashes",
    "read_lines",
    "read_sets",
    "read_table",
    "similarity",
    "squareform",
    "topk",
]
