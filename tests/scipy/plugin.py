"""A pytest plugin that puts fastdist under SciPy's own tests; see test_scipy_suite.py."""

from scipy.spatial import distance as scipy_distance

from fastdist import distance


def pytest_configure():
    """Not at import: our own suite imports this file for its doctests, and must still compare with the real SciPy."""
    for name in scipy_distance.__all__:
        setattr(scipy_distance, name, getattr(distance, name))


def pytest_collection_modifyitems(items):
    for module in {item.module for item in items}:
        for name in vars(module).keys() & set(scipy_distance.__all__):
            assert getattr(module, name) is getattr(distance, name), f"{module} does not test fastdist's {name}"
