"""The rules of docs/architecture.md for what import-linter cannot read: Cython, and the tests."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import fastdist as fd
from tests.processes import run_python

ROOT = Path(__file__).parents[1]
SRC = ROOT / "src"
SOURCES = sorted(path for suffix in ("pyx", "pxd", "pxi") for path in SRC.rglob(f"*.{suffix}"))
SHARED = {"simd": {"util"}, "util": set(), "engine": {"simd", "util"}}
USABLE = {"simd", "util", "engine"}

pytestmark = pytest.mark.skipif(not SOURCES, reason="needs the source")


def imports_of(path):
    """Each relative import, as its kind and the path that it names, less the suffix."""
    for dots, name, kind in re.findall(r"^\s*from (\.+)([\w.]*) (c?import)", path.read_text(), re.MULTILINE):
        yield kind, path.parents[len(dots) - 1].joinpath(*name.split("."))


def test_every_cimport_leads_to_its_file():
    for path in SOURCES:
        assert not re.search(r"^\s*(from|c?import) fastdist", path.read_text(), re.MULTILINE), path
        for kind, target in imports_of(path):
            assert kind == "import" or target.with_suffix(".pxd").exists(), (path, target)


def test_a_family_uses_only_the_shared_folders():
    for path in SOURCES:
        folder = path.relative_to(SRC).parts[0]
        allowed = SHARED.get(folder, USABLE) | {folder}
        if path.name == "float64.pyx":  # its small calls are whole calls, sink and all
            allowed |= {"sinks"}
        for _, target in imports_of(path):
            if target == SRC:  # the package itself, which knows the usable instruction sets
                continue
            if folder != "engine" or "_base" not in target.parts:  # for errors, and the machine's limits
                assert target.is_relative_to(SRC), (path, target)
                assert target.relative_to(SRC).parts[0] in allowed, (path, target)


def test_no_module_is_part_of_a_cycle():
    graph = TopologicalSorter()
    for path in SOURCES:
        graph.add(path.with_suffix(""), *(target for _, target in imports_of(path)))
    graph.prepare()  # raises CycleError
    assert graph.is_active()


def test_includes_are_the_exception():
    assert len([path for path in SOURCES if path.suffix == ".pxi"]) <= 3


def test_tests_do_not_import_one_another():
    for path in ROOT.glob("tests/**/*.py"):
        others = set(re.findall(r"^(?:from|import) tests.*\b(test_\w+)", path.read_text(), re.MULTILINE))
        assert others <= {path.stem}, path


@pytest.mark.native
def test_importing_loads_no_more_than_it_must():
    loaded = run_python("import sys, fastdist; print(*sys.modules)")
    assert not {"narwhals", "pandas", "pyarrow", "scipy", "tqdm", "fastdist._files", "fastdist._store"} & set(loaded)
    assert all(hasattr(fd, name) and name in dir(fd) for name in fd.__all__)
