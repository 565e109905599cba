"""The docstrings, the types that editors read, and the manual's pages."""

import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

import fastdist as fd
from fastdist._base.metrics import METRICS
from fastdist._base.types import MetricLike, MetricName
from fastdist._plan.keywords import KEYWORDS

reference = pytest.importorskip("scripts.reference", reason="needs the source")

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEEDS = {"fastdist.sklearn": "sklearn", "fastdist.dask": "distributed"}


@pytest.fixture(params=reference.MODULES)
def public(request):
    pytest.importorskip(NEEDS.get(request.param, "numpy"))
    return dict(reference.public(request.param))


def names_of(value):
    return [parameter.name for parameter in reference.parameters(value)]


def test_the_literal_type_has_the_names_of_the_table():
    assert list(get_args(MetricName)) == sorted({metric.name for metric in METRICS})


def test_every_metric_parameter_has_that_type(public):
    takers = [value for value in public.values() if "metric" in names_of(value)]
    assert takers
    for value in takers:
        hints = get_type_hints(value.__init__ if inspect.isclass(value) else value)
        assert hints["metric"] in (MetricLike, MetricLike | None), value


def test_every_parameter_is_explained(public):
    unexplained = []
    for name, value in public.items():
        text, meanings = reference.description(value)
        for key in names_of(value):
            # A symbol such as X or VI may stand bare, as in a formula. A word must be in backticks.
            pattern = rf"\b{key}\b" if len(key) <= 2 and key not in ("a", "by", "on") else rf"`{key}[`=]"
            if key not in meanings and not re.search(pattern, text):
                unexplained.append(f"{name}({key})")
    assert not unexplained, " ".join(unexplained)


def test_the_arguments_come_before_the_example():
    text = fd.topk.__doc__
    assert text.index("nearest rows") < text.index("    workers: The most threads") < text.index(">>>")


@pytest.mark.native
def test_the_package_works_without_docstrings():
    program = "import fastdist as fd; print(fd.Index.topk.__doc__, fd.pdist([[0], [2]]))"
    assert subprocess.check_output([sys.executable, "-OO", "-c", program], text=True).strip() == "None [2.]"


def test_a_misplaced_keyword_is_sent_to_the_calls_that_take_it():
    calls = {name: names_of(value) for name in fd.__all__ if inspect.isfunction(value := getattr(fd, name))}
    bulk = {name: keys for name, keys in calls.items() if "metric" in keys}
    for key, (said, _) in KEYWORDS.items():
        if takers := {name for name, keys in bulk.items() if key in keys}:
            assert (set(re.findall(r"\w+", said)) & bulk.keys() or bulk.keys()) == takers, key


def test_the_reference_is_current():
    for package in NEEDS.values():
        pytest.importorskip(package)
    assert reference.PAGE.read_text("utf-8") == reference.page(), "run: python -m scripts.reference"


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link's file and anchor."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target.name}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0])}
