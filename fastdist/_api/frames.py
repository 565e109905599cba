"""Results as frames of pandas, Polars or Arrow."""

from importlib import import_module
from typing import Any

import numpy as np

from .._base.errors import Argument, bad_value
from .._base.metrics import Metric
from .._base.types import Array, Floats
from .._rows.foreign import as_items


def frame_of(columns: dict[str, Array], library: str) -> Any:
    import narwhals as nw

    if library not in ("pandas", "polars", "pyarrow"):
        raise bad_value(Argument("library"), f" must be 'pandas', 'polars' or 'pyarrow', not {library!r}")
    try:
        module = import_module(library)
    except ImportError as error:
        raise ImportError(f"to_frame needs {library}: pip install {library}, or name another library") from error
    plain = {name: values.tolist() if values.dtype == object else values for name, values in columns.items()}
    return nw.from_dict(plain, backend=module).to_native()


def scores(metric: Metric, distance: Floats) -> dict[str, Array]:
    return {"distance": distance} | ({"similarity": metric.similarity_of(distance)} if metric.convertible else {})


def id_array(ids: Any, rows: int, name: str) -> Array:
    """By position, whatever index a pandas column has."""
    array = ids if type(ids) is np.ndarray else np.fromiter(as_items(ids), object)
    if array.shape != (rows,):
        raise bad_value(Argument(name), f" must have one id for each of the {rows:,} rows, got shape {array.shape}")
    return array
