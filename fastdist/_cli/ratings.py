"""From logs of ratings to sparse rows."""

from argparse import Namespace

import numpy as np

from .._files import read_ratings
from .loading import Collection, given


def load_ratings(options: Namespace) -> list[Collection]:
    """The file, and the reference if there is one. Their columns are the items of both."""
    if options.id_column is not None:
        raise ValueError("the ids of ratings are the users: give the user, the item and the rating with --columns")
    layout = given(options, "header", "delimiter", "decimal", "encoding")
    logs = [read_ratings(options.file[0], columns=options.columns, **layout)]
    logs += [
        read_ratings(path, columns=options.against_columns or options.columns, **layout) for path in options.against
    ]
    if options.transpose:
        logs = [(items, users, matrix.T.tocsr()) for users, items, matrix in logs]
    places = {name: place for place, name in enumerate(dict.fromkeys(name for _, names, _ in logs for name in names))}
    collections = []
    for ids, names, matrix in logs:
        columns = np.array([places[name] for name in names])[matrix.indices]
        rows = type(matrix)((matrix.data, columns, matrix.indptr), (len(ids), len(places)))
        collections.append(Collection("ratings", ids, rows))
    return collections
