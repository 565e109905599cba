"""A drop-in for `scipy.spatial.distance`.

>>> from fastdist import distance
>>> distance.squareform(distance.pdist([[0, 0], [3, 4]]))
array([[0., 5.],
       [5., 0.]])
"""

from ._api.matrices import cdist, pdist
from ._scipy.condensed import is_valid_dm, is_valid_y, num_obs_dm, num_obs_y, squareform
from ._scipy.hausdorff import directed_hausdorff
from ._scipy.pair_functions import (
    braycurtis,
    canberra,
    chebyshev,
    cityblock,
    correlation,
    cosine,
    dice,
    euclidean,
    hamming,
    jaccard,
    jensenshannon,
    mahalanobis,
    minkowski,
    rogerstanimoto,
    russellrao,
    seuclidean,
    sokalsneath,
    sqeuclidean,
    yule,
)

__all__ = [
    "braycurtis",
    "canberra",
    "cdist",
    "chebyshev",
    "cityblock",
    "correlation",
    "cosine",
    "dice",
    "directed_hausdorff",
    "euclidean",
    "hamming",
    "is_valid_dm",
    "is_valid_y",
    "jaccard",
    "jensenshannon",
    "mahalanobis",
    "minkowski",
    "num_obs_dm",
    "num_obs_y",
    "pdist",
    "rogerstanimoto",
    "russellrao",
    "seuclidean",
    "sokalsneath",
    "sqeuclidean",
    "squareform",
    "yule",
]
