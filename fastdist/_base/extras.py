"""The error for an optional package that is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

PACKAGES = {
    "dask": '"dask[array,distributed]"',
    "data": "pyarrow",
    "plot": "matplotlib",
    "sklearn": '"scikit-learn>=1.6"',
}


@contextmanager
def needs(extra: str, feature: str) -> Iterator[None]:
    """Around the imports of an extra. The advice names its packages, as the name fastdist on PyPI is not ours."""
    try:
        yield
    except ImportError as error:
        raise ImportError(f"{feature} needs the {extra} extra: pip install {PACKAGES[extra]}") from error
